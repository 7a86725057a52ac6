package applications;

import dev.updraft.algorithms.Scan;
import dev.updraft.algorithms.Sort;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/**
 * Reads the spans of distributed traces, and reports for each service the percentiles of its own time, the failures that began
 * in it, and how many of the slowest requests spent most of their time there.
 */
final class TraceReport implements Problem {
    private static final int SERVICES = 256, SPANS_PER_TRACE = 16, TIME_BITS = 20, COLUMNS = 6;

    private record Span(int trace, int parent, int service, int micros, boolean failed) {
        boolean isRoot() {
            return parent < 0;
        }
    }

    private final List<Span> spans;
    private final int[] waiting, keys, latency, slowestSpan;
    private final boolean[] childFailed;
    private final int[] calls = new int[SERVICES], first = new int[SERVICES];
    private final int[] rootCauses = new int[SERVICES], blamed = new int[SERVICES];
    private final int[] report = new int[SERVICES * COLUMNS];

    TraceReport(boolean large) {
        int traces = large ? 300_000 : 2000, count = traces * SPANS_PER_TRACE;
        Span[] log = new Span[count];
        int[] micros = new int[count];
        boolean[] failed = new boolean[count];
        for (int i = count - 1; i >= 0; i--) {
            int place = i % SPANS_PER_TRACE;
            int parent = place == 0 ? -1 : i - place + Hash.below(1, i, place);
            int service = Hash.below(2, i, SERVICES) * Hash.below(3, i, SERVICES + 1) / SERVICES;
            micros[i] += 50 + service + Hash.below(4, i, 1000) * (Hash.below(5, i, 50) == 0 ? 40 : 1);
            failed[i] |= Hash.below(6, i, 200) == 0;
            if (parent >= 0) {
                micros[parent] += micros[i];
                failed[parent] |= failed[i] && Hash.below(7, i, 2) == 0;
            }
            log[i] = new Span(i / SPANS_PER_TRACE, parent, service, micros[i], failed[i]);
        }
        spans = List.of(log);
        waiting = new int[count];
        keys = new int[count];
        childFailed = new boolean[count];
        latency = new int[traces];
        slowestSpan = new int[traces];
    }

    private void joinWithParents() {
        Arrays.fill(waiting, 0);
        Arrays.fill(childFailed, false);
        for (Span span : spans) {
            if (span.isRoot()) {
                latency[span.trace()] = span.micros();
            } else {
                waiting[span.parent()] += span.micros();
                if (span.failed()) {
                    childFailed[span.parent()] = true;
                }
            }
        }
    }

    private void attribute() {
        Arrays.fill(calls, 0);
        Arrays.fill(rootCauses, 0);
        Arrays.fill(slowestSpan, 0);
        for (@Parallel int i = 0; i < spans.size(); i++) {
            Span span = spans.get(i);
            int own = Math.clamp(span.micros() - waiting[i], 0, (1 << TIME_BITS) - 1);
            keys[i] = span.service() << TIME_BITS | own;
            calls[span.service()]++;
            if (span.failed() && !childFailed[i]) {
                rootCauses[span.service()]++;
            }
            slowestSpan[span.trace()] = Math.max(slowestSpan[span.trace()], own * SERVICES + span.service());
        }
    }

    private void blameSlowRequests() {
        int limit = Sort.select(latency, latency.length * 99 / 100);
        Arrays.fill(blamed, 0);
        IntStream.range(0, latency.length)
                .filter(trace -> latency[trace] >= limit)
                .forEach(trace -> blamed[slowestSpan[trace] % SERVICES]++);
    }

    private int percentile(int service, int percent) {
        return calls[service] == 0 ? 0 : keys[first[service] + calls[service] * percent / 100] & ((1 << TIME_BITS) - 1);
    }

    private void summarise() {
        Arrays.sort(keys);
        Scan.exclusive(calls, first, 0, Integer::sum);
        IntStream.range(0, SERVICES).parallel().forEach(service -> {
            int[] row = {
                percentile(service, 50),
                percentile(service, 95),
                percentile(service, 99),
                calls[service],
                rootCauses[service],
                blamed[service]
            };
            System.arraycopy(row, 0, report, service * COLUMNS, COLUMNS);
        });
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, spans)
                .task("join", this::joinWithParents)
                .task("attribute", this::attribute)
                .task("blame", this::blameSlowRequests)
                .task("summarise", this::summarise)
                .transferToHost(DataTransferMode.UNDER_DEMAND, results());
    }

    @Override
    public void onJvm() {
        joinWithParents();
        attribute();
        blameSlowRequests();
        summarise();
    }

    @Override
    public Object[] results() {
        return new Object[] {report, rootCauses, blamed};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
