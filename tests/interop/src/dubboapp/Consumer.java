package dubboapp;

import java.util.Set;
import java.util.TreeSet;
import org.apache.dubbo.config.ReferenceConfig;
import org.apache.dubbo.rpc.cluster.Directory;

/** Calls without end, and prints a line for each failure and for each round. Argument: the registry's URL. */
public final class Consumer {
    private static final int CALLS_PER_ROUND = 20;
    private static final int PAUSE_MS = 10;

    private Consumer() {}

    public static void main(String[] args) throws InterruptedException, ReflectiveOperationException {
        ReferenceConfig<Greeter> reference = Application.reference(Greeter.class);
        Application.bootstrap("caller", args[0]).reference(reference).start();
        Greeter greeter = reference.get();

        for (int round = 0; ; round++) {
            Set<Integer> answered = new TreeSet<>();
            for (int call = 0; call < CALLS_PER_ROUND; call++) {
                try {
                    answered.add(Integer.valueOf(greeter.greet("round " + round).replace(" greets round " + round, "")));
                } catch (RuntimeException e) {
                    System.out.println("call failed: " + e);
                }
                Thread.sleep(PAUSE_MS);
            }
            // Dubbo avoids a dead provider by itself, so only its list shows whether the registry told it.
            Directory<?> directory = Application.directory(reference);
            Set<Integer> listed = new TreeSet<>();
            if (directory.getAllInvokers() != null) {
                directory.getAllInvokers().forEach(invoker -> listed.add(invoker.getUrl().getPort()));
            }
            System.out.println(
                    "round: " + directory.getClass().getSimpleName() + " lists " + listed + ", answered by " + answered);
        }
    }
}
