package dev.updraft.jvm;

import dev.updraft.engine.DeviceContents;
import dev.updraft.engine.DeviceContents.Contents;
import dev.updraft.engine.Event;
import dev.updraft.engine.Graph;
import dev.updraft.engine.Grid;
import dev.updraft.engine.HostArrays;
import dev.updraft.engine.Options;
import dev.updraft.engine.Session;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;

/** A plan on the JVM device: its graphs, and what passes between them. */
final class JvmSession implements Session {
    private final List<JvmGraph> graphs = new ArrayList<>();
    private final List<Event> events = new ArrayList<>();
    private final LongAdder launches;
    private long runs;

    JvmSession(List<Graph> plan, LongAdder launches) {
        this.launches = launches;
        for (Graph graph : plan) {
            graphs.add(new JvmGraph(graph, graphs.size(), events));
        }
    }

    /** Fills buffers with whatever another session has on its device. */
    void copyFrom(DeviceContents previous) {
        List<Object> copied = new ArrayList<>();
        for (int g = 0; g < graphs.size(); g++) {
            JvmGraph graph = graphs.get(g);
            for (Object array : graph.arrays()) {
                Buffer buffer = new Buffer(array);
                Contents contents = previous.copyContents(g, array, buffer.shadow);
                if (contents != null) {
                    buffer.filled = true;
                    buffer.written = true;
                    buffer.ahead = contents.ahead();
                    buffer.lastRun = contents.lastRun();
                    runs = Math.max(runs, contents.lastRun());
                    graph.buffers.put(array, buffer);
                }
            }
            Overlaps.arrange(graph.buffers.values());
            copied.addAll(graph.buffers.keySet());
        }
        previous.downloadAllBut(copied);
    }

    private List<JvmGraph> selected(int graph) {
        return graph == ALL_GRAPHS ? graphs : List.of(graphs.get(graph));
    }

    @Override
    public void configure(int graph, Options options) {
        // Batches exist to fit a small device. Whole arrays give the same result, and count as fitting.
        graphs.get(graph).memoryLimit = options.batchBytes() > 0 ? 0 : options.memoryLimit();
        graphs.get(graph).observed = options.observed();
    }

    @Override
    public void setGrid(int graph, int task, Grid grid) {
        graphs.get(graph).grids[task] = grid;
    }

    @Override
    public void rebind(int graph, Graph replacement) {
        graphs.get(graph).rebind(replacement);
    }

    @Override
    public void compile(int graph) {
        selected(graph).forEach(JvmGraph::compile);
    }

    @Override
    public void execute(int graph) {
        for (JvmGraph next : selected(graph)) {
            next.execute(adoptedBy(next), ++runs, launches);
        }
    }

    private IdentityHashMap<Object, Buffer> adoptedBy(JvmGraph consumer) {
        IdentityHashMap<Object, Buffer> adopted = new IdentityHashMap<>();
        for (Graph.Consumed consumed : consumer.graph.consumed()) {
            for (Object array : ObjectGraph.arraysIn(consumed.object())) {
                List<Buffer> sources = consumed.producer() < 0
                        ? List.of()
                        : graphs.get(consumed.producer()).holding(array);
                if (sources.isEmpty()) {
                    sources = graphs.stream()
                            .map(graph -> graph.holding(array))
                            .max(Comparator.comparingLong(JvmSession::lastRun))
                            .orElseThrow();
                }
                sources.forEach(buffer -> adopted.put(buffer.host, buffer));
            }
        }
        return adopted;
    }

    private static long lastRun(List<Buffer> buffers) {
        return buffers.stream().mapToLong(buffer -> buffer.lastRun).max().orElse(-1);
    }

    private static @Nullable JvmGraph lastToRunWith(Object array, List<JvmGraph> candidates) {
        JvmGraph last = null;
        long latest = -1;
        for (JvmGraph graph : candidates) {
            Buffer buffer = graph.find(array);
            if (buffer != null && buffer.lastRun > latest) {
                last = graph;
                latest = buffer.lastRun;
            }
        }
        return last;
    }

    @Override
    public boolean download(int graph, Object object) {
        List<Object> arrays = ObjectGraph.arraysIn(object);
        // Stores to fields and to arrays of objects reach the host with every execution.
        boolean found = arrays.isEmpty() && runs > 0;
        for (Object array : arrays) {
            found |= downloadRange(graph, array, 0, HostArrays.length(array));
        }
        return found;
    }

    @Override
    public boolean downloadRange(int graph, Object array, long offset, long count) {
        JvmGraph owner = lastToRunWith(array, selected(graph));
        Buffer buffer = owner == null ? null : owner.buffers.get(array);
        if (owner != null && buffer != null) {
            owner.download(buffer, offset, count);
        }
        return buffer != null;
    }

    @Override
    public @Nullable MemorySegment reductionStart(int graph, Object array) {
        Seed seed = graphs.get(graph).seeds.get(array);
        return seed == null ? null : seed.start(array);
    }

    @Override
    public void setReductionStart(int graph, Object array, MemorySegment start) {
        graphs.get(graph).seeds.put(array, new Seed(array, start));
    }

    @Override
    public void mapRegion(int sourceGraph, Object source, long offset, int targetGraph, Object target) {
        graphs.get(targetGraph).regions.put(target, new JvmGraph.Region(graphs.get(sourceGraph), source, offset));
    }

    @Override
    public void freeMemory(int graph) {
        selected(graph).forEach(JvmGraph::freeMemory);
    }

    @Override
    public long memoryInUse() {
        return graphs.stream()
                .flatMap(graph -> graph.buffers.values().stream())
                .distinct()
                .mapToLong(buffer -> HostArrays.reportedBytes(buffer.host))
                .sum();
    }

    @Override
    public List<Event> drainEvents() {
        List<Event> drained = List.copyOf(events);
        events.clear();
        return drained;
    }

    @Override
    public void close() {
        graphs.clear();
    }
}
