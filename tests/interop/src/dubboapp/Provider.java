package dubboapp;

import org.apache.dubbo.config.ProtocolConfig;
import org.apache.dubbo.config.ServiceConfig;

/** Arguments: the registry's URL and the port to serve on. */
public final class Provider implements Greeter {
    private final int port;

    private Provider(int port) {
        this.port = port;
    }

    @Override
    public String greet(String name) {
        return port + " greets " + name;
    }

    public static void main(String[] args) {
        int port = Integer.parseInt(args[1]);
        ServiceConfig<Greeter> service = new ServiceConfig<>();
        service.setInterface(Greeter.class);
        service.setRef(new Provider(port));
        Application.bootstrap("greeter", args[0]).protocol(new ProtocolConfig("dubbo", port)).service(service).start();
        System.out.println("serving with weight " + service.getExportedUrls().get(0).getParameter("weight"));
    }
}
