package dev.updraft.jvm;

import dev.updraft.engine.DeviceContents;
import dev.updraft.engine.DeviceContents.Contents;
import dev.updraft.engine.Event;
import dev.updraft.engine.Event.Kind;
import dev.updraft.engine.Graph;
import dev.updraft.engine.Grid;
import dev.updraft.engine.HostArrays;
import dev.updraft.engine.Options;
import dev.updraft.engine.Session;
import dev.updraft.engine.Stop;
import dev.updraft.engine.Task;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.exceptions.TornadoBailoutRuntimeException;

/** A plan whose data is on the JVM device: its graphs, and what passes between them. */
public final class JvmSession implements Session {
    private final List<JvmGraph> graphs = new ArrayList<>();
    private final List<Grid[]> grids = new ArrayList<>();
    private final List<Event> events = new ArrayList<>();
    private final Elsewhere elsewhere;
    private final LongAdder launches;
    private long runs;

    /** Offers a task to another device first. */
    public interface Elsewhere {
        /** Runs a task there as a plain call on the host's objects, or else does nothing and returns false. */
        boolean run(int graph, int task);

        /** Tells whether a graph has a task that is meant for another device. */
        default boolean mayRun(int graph) {
            return false;
        }
    }

    JvmSession(List<Graph> plan, Elsewhere elsewhere, LongAdder launches) {
        this.elsewhere = elsewhere;
        this.launches = launches;
        for (Graph graph : plan) {
            graphs.add(new JvmGraph(graph, new Journal(graphs.size(), events)));
            grids.add(Collections.nCopies(graph.tasks().size(), Grid.NONE).toArray(new Grid[0]));
        }
    }

    /** Starts with whatever another session has on its device. */
    public void takeOver(DeviceContents previous) {
        List<Object> copied = new ArrayList<>();
        for (int index = 0; index < graphs.size(); index++) {
            JvmGraph graph = graphs.get(index);
            for (Object array : ObjectGraph.arraysIn(graph.graph.roots())) {
                Copy copy = HostArrays.isWritable(array) ? new Copy(JvmGraph.copyOf(array)) : null;
                Contents contents = copy == null ? null : previous.copyContents(index, array, copy.contents);
                if (copy != null && contents != null) {
                    copy.isAhead = contents.ahead();
                    copy.lastRun = contents.lastRun();
                    runs = Math.max(runs, contents.lastRun());
                    graph.lastRun = Math.max(graph.lastRun, contents.lastRun());
                    graph.copies.put(array, sharedOr(copy, graph, array));
                    copied.add(array);
                }
            }
        }
        previous.downloadAllBut(copied);
    }

    /**
     * Returns another graph's copy of an array if the two were one on the previous device. An execution uses one copy of
     * each array, so its number tells. A copy that has only been uploaded has no number.
     */
    private Copy sharedOr(Copy copy, JvmGraph graph, Object array) {
        for (JvmGraph other : graphs) {
            Copy twin = other.copies.get(array);
            if (twin != null
                    && twin.lastRun == copy.lastRun
                    && (copy.lastRun > 0 || graph.consumes(array) || other.consumes(array))
                    && HostArrays.areEqual(twin.contents, copy.contents)) {
                return twin;
            }
        }
        return copy;
    }

    /** Gives another session, which has the given graphs, all that this one holds, the newest last. */
    public void handOver(DeviceContents next, List<Graph> bound) {
        List<JvmGraph> holders = new ArrayList<>(graphs);
        holders.removeIf(graph -> graph.copies.isEmpty());
        holders.sort(Comparator.comparingLong(graph -> graph.lastRun));
        Set<JvmGraph> given = new HashSet<>();
        for (JvmGraph graph : holders) {
            give(next, graph, given);
            graph.downloadAllBut(
                    ObjectGraph.arraysIn(bound.get(graphs.indexOf(graph)).roots()));
        }
    }

    /** A consumer can only share a copy that is there already, so its producers go first even if they ran later. */
    private void give(DeviceContents next, JvmGraph graph, Set<JvmGraph> given) {
        given.add(graph);
        for (JvmGraph other : graphs) {
            if (!given.contains(other) && graph.sharesCopyOf(other)) {
                give(next, other, given);
            }
        }
        graph.showCopies(ahead -> next.uploadAll(graphs.indexOf(graph), ahead));
    }

    private List<JvmGraph> selected(int graph) {
        return graph == ALL_GRAPHS ? graphs : List.of(graphs.get(graph));
    }

    @Override
    public void configure(int graph, Options options) {
        // Batches exist to fit a small device. Whole arrays give the same result, and count as fitting.
        graphs.get(graph).memoryLimit = options.batchBytes() > 0 ? 0 : options.memoryLimit();
        graphs.get(graph).journal.isObserved = options.observed();
    }

    @Override
    public void setGrid(int graph, int task, Grid grid) {
        grids.get(graph)[task] = grid;
    }

    @Override
    public void rebind(int graph, Graph replacement) {
        graphs.get(graph).graph = replacement;
    }

    @Override
    public void compile(int graph) {
        selected(graph).forEach(JvmSession::compile);
    }

    /** A prebuilt task has no kernel here. */
    private static List<@Nullable Kernel> compile(JvmGraph graph) {
        List<@Nullable Kernel> kernels = new ArrayList<>();
        for (Task task : graph.graph.tasks()) {
            long start = System.nanoTime();
            Kernel kernel = task.code() instanceof Task.Prebuilt ? null : Kernel.of(task);
            graph.journal.record(Kind.COMPILE, kernels.size(), nameOf(kernel), start, 0, Grid.NONE);
            kernels.add(kernel);
        }
        return kernels;
    }

    private static String nameOf(@Nullable Kernel kernel) {
        return kernel == null ? "" : kernel.name();
    }

    @Override
    public void execute(int selection) {
        for (JvmGraph graph : selected(selection)) {
            List<@Nullable Kernel> kernels = compile(graph);
            int index = selection == ALL_GRAPHS ? graphs.indexOf(graph) : selection;
            Consumer<Map<Object, Object>> tasks = standIns ->
                    IntStream.range(0, kernels.size()).forEach(task -> run(index, task, kernels.get(task), standIns));
            if (graph.graph.inferTransfers()) {
                tasks.accept(new IdentityHashMap<>());
            } else {
                Object[] consumed = graphs.stream()
                        .flatMap(other -> other.graph.consumed().stream())
                        .map(Graph.Consumed::object)
                        .toArray();
                Uses uses = usesOf(graph.graph, kernels);
                if (Internals.WATCHED || elsewhere.mayRun(index)) {
                    uses.needOwnArrays();
                }
                graph.execute(uses, adopt(graph), ObjectGraph.arraysIn(consumed), ++runs, tasks);
            }
        }
    }

    private static Uses usesOf(Graph graph, List<@Nullable Kernel> kernels) {
        Uses uses = new Uses();
        for (int task = 0; task < kernels.size(); task++) {
            Kernel kernel = kernels.get(task);
            if (kernel == null) {
                uses.addUnknown(graph.tasks().get(task).arguments());
            } else {
                kernel.addTo(uses, graph.tasks().get(task));
            }
        }
        return uses;
    }

    private void run(int index, int position, @Nullable Kernel kernel, Map<Object, Object> standIns) {
        JvmGraph graph = graphs.get(index);
        Task task = graph.graph.tasks().get(position);
        Grid grid = grids.get(index)[position];
        long start = System.nanoTime();
        Stop.check();
        if (!elsewhere.run(index, position)) {
            String name = graph.graph.name() + "." + task.name();
            if (kernel == null) {
                throw new TornadoBailoutRuntimeException("Task " + name + " is the prebuilt kernel "
                        + ((Task.Prebuilt) task.code()).file()
                        + ", which the JVM device cannot run. It needs an OpenCL or CUDA driver.");
            }
            grid = kernel.gridFor(task, grid, name);
            launches.increment();
            kernel.run(task, grid, standIns);
        }
        graph.journal.record(Kind.LAUNCH, position, nameOf(kernel), start, 0, grid);
    }

    /** Makes a graph share the copies of what it consumes, and returns their arrays. */
    private Set<Object> adopt(JvmGraph consumer) {
        Set<Object> arrays = HostArrays.identitySet();
        for (Graph.Consumed consumed : consumer.graph.consumed()) {
            for (Object array : ObjectGraph.arraysIn(consumed.object())) {
                arrays.add(array);
                JvmGraph named = consumed.producer() < 0 ? null : graphs.get(consumed.producer());
                JvmGraph source =
                        named == null || named.holding(array).isEmpty() ? lastToRunWith(array, graphs) : named;
                source.holding(array).forEach(held -> consumer.copies.put(held, source.copies.get(held)));
            }
        }
        return arrays;
    }

    private static JvmGraph lastToRunWith(Object array, List<JvmGraph> candidates) {
        return Collections.max(candidates, Comparator.comparingLong(graph -> graph.lastRunWith(array)));
    }

    @Override
    public boolean download(int graph, Object object) {
        List<Object> arrays = ObjectGraph.arraysIn(object);
        boolean found = false;
        for (Object array : arrays) {
            found |= fetch(graph, array, 0, HostArrays.length(array));
        }
        return found || isTheHostsOwn(graph, object, arrays);
    }

    @Override
    public boolean downloadRange(int graph, Object array, long offset, long count) {
        return fetch(graph, array, offset, count) || isTheHostsOwn(graph, array, List.of(array));
    }

    private boolean fetch(int graph, Object array, long offset, long count) {
        JvmGraph owner = lastToRunWith(array, selected(graph));
        List<Object> held = owner.holding(array);
        for (Object view : held) {
            long shift = HostArrays.distance(view, array);
            long from = Math.clamp(offset + shift, 0, HostArrays.length(view));
            owner.download(view, from, Math.clamp(offset + shift + count, from, HostArrays.length(view)) - from);
        }
        return !held.isEmpty();
    }

    /** Fields, and arrays that tasks reach with no copy being made, are up to date after every execution. */
    private boolean isTheHostsOwn(int graph, Object object, List<Object> arrays) {
        if (graph != ALL_GRAPHS || graphs.stream().allMatch(other -> other.lastRun == 0)) {
            return false;
        }
        Set<Object> wanted = HostArrays.identitySet(arrays);
        wanted.add(object);
        return arrays.isEmpty()
                || graphs.stream()
                        .anyMatch(other -> other.lastRun > 0
                                && !ObjectGraph.find(wanted::contains, other.graph.roots())
                                        .isEmpty());
    }

    @Override
    public void upload(int index, Object[] objects) {
        JvmGraph graph = graphs.get(index);
        Set<Object> arrays = HostArrays.identitySet(ObjectGraph.arraysIn(objects));
        adopt(graph);
        for (Object array : ObjectGraph.arraysIn(graph.graph.roots())) {
            if (arrays.contains(array) || arrays.stream().anyMatch(view -> HostArrays.overlap(view, array))) {
                graph.upload(array);
            }
        }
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
                .flatMap(graph -> graph.copies.values().stream())
                .distinct()
                .mapToLong(copy -> HostArrays.reportedBytes(copy.contents))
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
