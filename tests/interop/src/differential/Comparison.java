package differential;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;

/** Decides whether two servers said the same, given all that they said before. */
final class Comparison {
    static final class Difference extends Exception {
        private static final long serialVersionUID = 1;

        Difference(String message) {
            super(message);
        }
    }

    private record PlacedEvent(Frame frame, int repliesBefore) {}

    /** The reference's zxids and the subject's, which must rise together. -1 and 0 mean "none". */
    private final TreeMap<Long, Long> zxids = new TreeMap<>(Map.of(-1L, -1L, 0L, 0L));
    private final Map<Long, Long> sessionIds = new HashMap<>(Map.of(0L, 0L));

    void pairSessions(long expected, long actual) throws Difference {
        require(!sessionIds.containsValue(actual), "session id " + actual + " was used before");
        sessionIds.put(expected, actual);
    }

    /** Compares what one client received in one step. */
    void compare(List<Frame> expected, List<Frame> actual, boolean eventsOrdered) throws Difference {
        List<Frame> expectedReplies = replies(expected);
        List<Frame> actualReplies = replies(actual);
        for (int i = 0; i < expectedReplies.size(); i++) {
            compare(expectedReplies.get(i), actualReplies.get(i));
        }
        List<PlacedEvent> expectedEvents = events(expected, eventsOrdered);
        List<PlacedEvent> actualEvents = events(actual, eventsOrdered);
        require(expectedEvents.size() == actualEvents.size(), "the number of events differs");
        for (int i = 0; i < expectedEvents.size(); i++) {
            compare(expectedEvents.get(i).frame, actualEvents.get(i).frame);
            int due = expectedEvents.get(i).repliesBefore;
            int came = actualEvents.get(i).repliesBefore;
            require(came <= due, "an event came after a reply that it must precede");
            // Pipelined writes may be applied as one batch. Overtaking a read could lose the watch that it sets.
            require(expectedReplies.subList(came, due).stream().allMatch(reply -> reply.request().isWrite()),
                    "an event overtook the reply to a read");
        }
    }

    private void compare(Frame expected, Frame actual) throws Difference {
        for (Map.Entry<String, Object> field : expected.fields().entrySet()) {
            Object value = actual.fields().get(field.getKey());
            require(matches(field.getValue(), value),
                    field.getKey() + " differs: expected " + field.getValue() + " but got " + value);
        }
        require(expected.fields().keySet().equals(actual.fields().keySet()), "the reply has extra fields");
    }

    private boolean matches(Object expected, Object actual) {
        if (expected instanceof Frame.Zxid e && actual instanceof Frame.Zxid a) {
            return pairZxids(e.value(), a.value());
        }
        if (expected instanceof Frame.Owner e && actual instanceof Frame.Owner a) {
            return Objects.equals(sessionIds.get(e.value()), a.value());
        }
        if (expected instanceof Frame.Time e && actual instanceof Frame.Time a) {
            // Only close enough to catch a wrong unit or a missing value.
            return Math.abs(e.millis() - a.millis()) < 600_000;
        }
        return Objects.equals(expected, actual);
    }

    private boolean pairZxids(long expected, long actual) {
        Long known = zxids.putIfAbsent(expected, actual);
        if (known != null) {
            return known == actual;
        }
        Map.Entry<Long, Long> later = zxids.higherEntry(expected);
        return zxids.lowerEntry(expected).getValue() < actual && (later == null || actual < later.getValue());
    }

    private static List<Frame> replies(List<Frame> frames) {
        return frames.stream().filter(frame -> !frame.isEvent()).toList();
    }

    private static List<PlacedEvent> events(List<Frame> frames, boolean ordered) {
        List<PlacedEvent> events = new ArrayList<>();
        for (int i = 0; i < frames.size(); i++) {
            if (frames.get(i).isEvent()) {
                events.add(new PlacedEvent(frames.get(i), i - events.size()));
            }
        }
        if (!ordered) {
            events.sort(Comparator.comparing(event -> event.frame.toString()));
        }
        return events;
    }

    private static void require(boolean condition, String otherwise) throws Difference {
        if (!condition) {
            throw new Difference(otherwise);
        }
    }
}
