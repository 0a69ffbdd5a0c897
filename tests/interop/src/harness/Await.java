package harness;

import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.Callable;

/** Polls for conditions. The deadline is generous because only a failing test waits for it. */
public final class Await {
    public static final Duration PATIENCE = Duration.ofSeconds(90);

    private Await() {}

    public static void until(String what, Callable<Boolean> condition) {
        value(what, () -> Optional.of(condition.call()).filter(met -> met));
    }

    /** An exception from the probe means "not yet"; an AssertionError ends the wait. */
    public static <T> T value(String what, Callable<Optional<T>> probe) {
        long deadline = System.nanoTime() + PATIENCE.toNanos();
        Exception last = null;
        try {
            while (System.nanoTime() - deadline < 0) {
                try {
                    Optional<T> value = probe.call();
                    if (value.isPresent()) {
                        return value.get();
                    }
                } catch (InterruptedException e) {
                    throw e;
                } catch (Exception e) {
                    last = e;
                }
                Thread.sleep(25);
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            last = e;
        }
        throw new AssertionError("gave up waiting for " + what, last);
    }
}
