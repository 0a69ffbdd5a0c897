package dubboapp;

import java.io.IOException;
import org.apache.dubbo.config.ApplicationConfig;
import org.apache.dubbo.config.RegistryConfig;
import org.apache.dubbo.config.bootstrap.DubboBootstrap;

/** What provider and consumer share. The same source is compiled against Dubbo 2.7 and 3.3. */
final class Application {
    private Application() {}

    /** Names only a registry, so Dubbo uses it as the configuration and metadata centre too. */
    static DubboBootstrap bootstrap(String name, String registry) {
        Thread orphanGuard = new Thread(() -> {
            try {
                System.in.readAllBytes();
            } catch (IOException e) {
                e.printStackTrace();
            }
            Runtime.getRuntime().halt(1);
        });
        orphanGuard.start();
        Thread.currentThread().setUncaughtExceptionHandler((thread, e) -> {
            e.printStackTrace();
            Runtime.getRuntime().halt(1);
        });

        ApplicationConfig application = new ApplicationConfig(name);
        application.setQosEnable(false);
        return DubboBootstrap.getInstance().application(application).registry(new RegistryConfig(registry));
    }
}
