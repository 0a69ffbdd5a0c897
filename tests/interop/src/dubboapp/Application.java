package dubboapp;

import java.io.IOException;
import java.lang.reflect.Method;
import org.apache.dubbo.config.ApplicationConfig;
import org.apache.dubbo.config.ReferenceConfig;
import org.apache.dubbo.config.RegistryConfig;
import org.apache.dubbo.config.bootstrap.DubboBootstrap;
import org.apache.dubbo.rpc.cluster.ClusterInvoker;
import org.apache.dubbo.rpc.cluster.Directory;

/** What provider and consumer share. The same source is compiled against Dubbo 2.7 and 3.3. */
public final class Application {
    private Application() {}

    public static <T> ReferenceConfig<T> reference(Class<T> service) {
        ReferenceConfig<T> reference = new ReferenceConfig<>();
        reference.setInterface(service);
        reference.setCheck(false);
        // A retry would hide a failed call.
        reference.setRetries(0);
        reference.setTimeout(20_000);
        reference.setLoadbalance("roundrobin");
        return reference;
    }

    /** The list from which a reference takes its providers now. */
    public static Directory<?> directory(ReferenceConfig<?> reference) throws ReflectiveOperationException {
        // Not public in 2.7.
        Method getInvoker = ReferenceConfig.class.getDeclaredMethod("getInvoker");
        getInvoker.setAccessible(true);
        return ((ClusterInvoker<?>) getInvoker.invoke(reference)).getDirectory();
    }

    /** Names only a registry, so Dubbo uses it as the configuration and metadata centre too. */
    public static DubboBootstrap bootstrap(String name, String registry) {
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
        RegistryConfig registryConfig = new RegistryConfig(registry);
        // Dubbo reads this property itself, but too late to move the configuration centre.
        registryConfig.setGroup(System.getProperty("dubbo.registry.group"));
        return DubboBootstrap.getInstance().application(application).registry(registryConfig);
    }
}
