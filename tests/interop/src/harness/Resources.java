package harness;

import java.util.ArrayDeque;
import java.util.Deque;
import org.junit.jupiter.api.AfterEach;

/** A base for tests, which closes what each has started, last first. */
public abstract class Resources {
    private final Deque<AutoCloseable> resources = new ArrayDeque<>();

    protected <T extends AutoCloseable> T own(T resource) {
        resources.push(resource);
        return resource;
    }

    @AfterEach
    protected void stop() throws Exception {
        while (!resources.isEmpty()) {
            resources.pop().close();
        }
    }
}
