package tripleapp;

import com.google.protobuf.StringValue;
import demo.Greeter;
import dubboapp.Application;
import org.apache.dubbo.config.ProtocolConfig;
import org.apache.dubbo.config.ServiceConfig;

/** Serves the greeter twice on one port, as "java" and "java-eu". Arguments: the registry's URL and the port. */
public final class Provider implements Greeter {
    private final String name;

    private Provider(String name) {
        this.name = name;
    }

    @Override
    public StringValue greet(StringValue caller) {
        return StringValue.of(name + " greets " + caller.getValue());
    }

    private static ServiceConfig<Greeter> service(String name, String group, String version) {
        ServiceConfig<Greeter> service = new ServiceConfig<>();
        service.setInterface(Greeter.class);
        service.setRef(new Provider(name));
        service.setGroup(group);
        service.setVersion(version);
        // A new provider would get a hundredth of the calls.
        service.setWarmup(1);
        return service;
    }

    public static void main(String[] args) {
        Application.bootstrap("greeter", args[0])
                .protocol(new ProtocolConfig("tri", Integer.parseInt(args[1])))
                .service(service("java", null, null))
                .service(service("java-eu", "eu", "2.0.0"))
                .start();
        System.out.println("serving");
    }
}
