package tripleapp;

import com.google.protobuf.StringValue;
import demo.Greeter;
import dubboapp.Application;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import org.apache.dubbo.config.ReferenceConfig;
import org.apache.dubbo.config.bootstrap.DubboBootstrap;

/**
 * Calls without end through one reference for each way of finding providers, and prints a line for each failure and
 * for each round. Argument: the registry's URL.
 */
public final class Consumer {
    private static final int CALLS_PER_ROUND = 6;
    private static final int PAUSE_MS = 50;
    /** The references that have had an answer. Until then a failure only means that no provider has started. */
    private static final Set<String> connected = new TreeSet<>();

    private Consumer() {}

    private static ReferenceConfig<Greeter> reference(Map<String, String> parameters) {
        ReferenceConfig<Greeter> reference = Application.reference(Greeter.class);
        reference.setParameters(new HashMap<>(parameters));
        return reference;
    }

    public static void main(String[] args) throws InterruptedException, ReflectiveOperationException {
        Map<String, ReferenceConfig<Greeter>> references = new LinkedHashMap<>();
        references.put("default", reference(Map.of()));
        for (String step : new String[] {"FORCE_INTERFACE", "FORCE_APPLICATION"}) {
            references.put(step, reference(Map.of("migration.step", step)));
        }
        ReferenceConfig<Greeter> europe = reference(Map.of("migration.step", "FORCE_APPLICATION"));
        europe.setGroup("eu");
        europe.setVersion("2.0.0");
        references.put("eu", europe);
        DubboBootstrap bootstrap = Application.bootstrap("caller", args[0]);
        references.values().forEach(bootstrap::reference);
        bootstrap.start();

        while (true) {
            for (String name : references.keySet()) {
                round(name, references.get(name));
            }
            Thread.sleep(PAUSE_MS);
        }
    }

    private static void round(String name, ReferenceConfig<Greeter> reference) throws ReflectiveOperationException {
        Set<String> answered = new TreeSet<>();
        for (int call = 0; call < CALLS_PER_ROUND; call++) {
            try {
                answered.add(reference.get().greet(StringValue.of("Java")).getValue().replace(" greets Java", ""));
                connected.add(name);
            } catch (RuntimeException e) {
                System.out.println((connected.contains(name) ? "call failed: " : "no answer yet: ") + name + ": " + e);
            }
        }
        String directory = Application.directory(reference).getClass().getSimpleName();
        System.out.println("round: " + name + " through " + directory + ", answered by " + answered);
    }
}
