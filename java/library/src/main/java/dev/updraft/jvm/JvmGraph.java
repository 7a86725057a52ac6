package dev.updraft.jvm;

import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import dev.updraft.engine.Event;
import dev.updraft.engine.Event.Kind;
import dev.updraft.engine.Graph;
import dev.updraft.engine.Grid;
import dev.updraft.engine.HostArrays;
import dev.updraft.engine.Task;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.exceptions.TornadoBailoutRuntimeException;
import uk.ac.manchester.tornado.api.exceptions.TornadoMemoryException;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/** One graph on the JVM device: its buffers, and the transfers around its tasks. */
final class JvmGraph {
    /** By the host's array. */
    final IdentityHashMap<Object, Buffer> buffers = new IdentityHashMap<>();

    /** The regions of other graphs' arrays that this graph's arrays show. */
    final IdentityHashMap<Object, Region> regions = new IdentityHashMap<>();

    /** By the array that is reduced into. They outlive its buffer, as the result that the host holds does. */
    final Map<Object, Seed> seeds = new WeakHashMap<>();

    final Grid[] grids;
    Graph graph;
    long memoryLimit;
    boolean observed;

    /** The shadows that alone hold results, of arrays that the graph's objects no longer refer to but may again. */
    private final Map<Object, Object> dormant = new WeakHashMap<>();

    private final int index;
    private final List<Event> events;

    /** Part of another graph's array. Heap arrays have no views, so it is copied before and after each execution. */
    record Region(JvmGraph owner, Object array, long offset) {}

    JvmGraph(Graph graph, int index, List<Event> events) {
        this.graph = graph;
        this.index = index;
        this.events = events;
        grids = new Grid[graph.tasks().size()];
        Arrays.fill(grids, Grid.NONE);
    }

    /** Returns the arrays that tasks or transfers can reach now. */
    Set<Object> arrays() {
        Set<Object> arrays = identitySet();
        arrays.addAll(ObjectGraph.arraysIn(graph.roots()));
        return arrays;
    }

    List<Kernel> compile() {
        List<Kernel> kernels = new ArrayList<>();
        for (Task task : graph.tasks()) {
            if (task.code() instanceof Task.Prebuilt prebuilt) {
                throw new TornadoBailoutRuntimeException(
                        "Task " + graph.name() + "." + task.name() + " is the prebuilt kernel " + prebuilt.file()
                                + ", which the JVM device cannot run. It needs an OpenCL or CUDA driver.");
            }
            long start = System.nanoTime();
            kernels.add(Kernel.of(task));
            record(Kind.COMPILE, kernels.size() - 1, kernels.getLast().name(), start, 0, Grid.NONE);
        }
        return kernels;
    }

    /** Runs the graph. {@code adopted} has the buffers that it consumes. */
    void execute(IdentityHashMap<Object, Buffer> adopted, long time, LongAdder launches) {
        List<Kernel> kernels = compile();
        List<Grid> launchGrids = new ArrayList<>();
        Set<Object> reads = identitySet();
        Set<Object> writes = identitySet();
        Set<Object> reductions = identitySet();
        for (int t = 0; t < kernels.size(); t++) {
            Task task = graph.tasks().get(t);
            launchGrids.add(kernels.get(t).gridFor(task, grids[t], graph.name() + "." + task.name()));
            kernels.get(t).addUses(task, reads, writes, reductions);
        }
        reductions.removeIf(boolean[].class::isInstance); // Beside the accumulator in some object; it has no sums.
        if (graph.inferTransfers()) {
            reductions.clear(); // As in a plain call, they start from what the host holds.
        }
        allocate(adopted);
        upload(adopted, reductions, writes);
        for (Object array : List.copyOf(writes)) {
            buffer(array).sharers.forEach(writes::add);
        }
        writes.retainAll(buffers.keySet());
        reads.forEach(array -> buffer(array).requireIntact());

        ObjectGraph shadows = new ObjectGraph(this::shadowOf, true);
        try {
            for (int t = 0; t < kernels.size(); t++) {
                long start = System.nanoTime();
                launches.increment();
                kernels.get(t).run(graph.tasks().get(t), shadows, launchGrids.get(t));
                record(Kind.LAUNCH, t, kernels.get(t).name(), start, 0, launchGrids.get(t));
            }
        } catch (Throwable failure) {
            writes.forEach(array -> discard(buffer(array), failure));
            throw failure;
        }
        shadows.writeBack();
        buffers.values().forEach(buffer -> buffer.lastRun = time);
        download(writes);
    }

    /** Returns an array's buffer, if it has one. */
    @Nullable
    Buffer find(Object array) {
        Object shadow = dormant.remove(array);
        if (shadow != null) {
            buffers.putIfAbsent(array, Buffer.holdingResults(array, shadow));
        }
        return buffers.get(array);
    }

    /** Returns an array's buffer, or else those of the arrays that overlap it. */
    List<Buffer> holding(Object array) {
        Buffer own = find(array);
        return own != null
                ? List.of(own)
                : buffers.values().stream()
                        .filter(buffer -> Overlaps.exist(buffer.host, array))
                        .toList();
    }

    /** Takes other arguments, and forgets the arrays that they replace. */
    void rebind(Graph replacement) {
        graph = replacement;
        Set<Object> arrays = arrays();
        buffers.keySet().removeIf(array -> !arrays.contains(array));
    }

    void freeMemory() {
        buffers.clear();
        dormant.clear();
    }

    private @Nullable Object shadowOf(Object object) {
        Buffer buffer = buffers.get(object);
        return buffer == null ? null : buffer.shadow;
    }

    private Buffer buffer(Object array) {
        return Objects.requireNonNull(buffers.get(array), "An object was changed while a plan was running on it");
    }

    /** Gives every array that is reachable now a buffer, and drops the others. */
    private void allocate(IdentityHashMap<Object, Buffer> adopted) {
        Set<Object> arrays = arrays();
        long bytes = arrays.stream().mapToLong(HostArrays::reportedBytes).sum();
        if (memoryLimit > 0 && bytes > memoryLimit) {
            throw new TornadoMemoryException("Graph " + graph.name() + " needs " + bytes + " bytes, and its limit is "
                    + memoryLimit + ". Raise the limit, or use withBatch().");
        }
        for (Buffer buffer : buffers.values()) {
            if (buffer.ahead && buffer.spoiledBy == null && !arrays.contains(buffer.host)) {
                dormant.put(buffer.host, buffer.shadow);
            }
        }
        buffers.keySet().removeIf(array -> !arrays.contains(array));
        buffers.putAll(adopted);

        for (Object array : arrays) {
            if (find(array) == null) {
                long start = System.nanoTime();
                buffers.put(array, new Buffer(array));
                record(Kind.ALLOCATE, start, HostArrays.reportedBytes(array));
            }
        }
        Overlaps.arrange(buffers.values());
    }

    private void upload(IdentityHashMap<Object, Buffer> adopted, Set<Object> reductions, Set<Object> writes) {
        Set<Object> always = everyExecution(graph.uploads());
        for (Buffer buffer : buffers.values()) {
            long start = System.nanoTime();
            Region region = regions.get(buffer.host);
            Buffer source = region == null ? null : region.owner().buffers.get(region.array());
            boolean inherited = adopted.containsKey(buffer.host) && buffer.filled;
            if (region != null && source != null && source.filled) {
                source.requireIntact();
                buffer.fill(source.shadow, region.offset());
                buffer.written = true;
            } else if (!inherited && reductions.contains(buffer.host) && writes.contains(buffer.host)) {
                buffer.restartFrom(seeds.computeIfAbsent(buffer.host, Seed::new));
                record(Kind.UPLOAD, start, HostArrays.reportedBytes(buffer.host));
            } else if (!inherited && (!buffer.filled || graph.inferTransfers() || always.contains(buffer.host))) {
                buffer.upload();
                record(Kind.UPLOAD, start, HostArrays.reportedBytes(buffer.host));
            }
        }
    }

    /** Forgets what a failed execution may have written: the host's contents go up again, if it has them. */
    private static void discard(Buffer buffer, Throwable failure) {
        if (buffer.ahead) {
            buffer.spoiledBy = failure;
        } else {
            buffer.filled = false;
        }
    }

    private void download(Set<Object> writes) {
        Set<Object> always = everyExecution(graph.downloads());
        for (Object array : writes) {
            Buffer buffer = buffer(array);
            buffer.written = true;
            buffer.ahead = true;
            buffer.spoiledBy = null;
            Region region = regions.get(array);
            Buffer source = region == null ? null : region.owner().buffers.get(region.array());
            if (region != null && source != null) {
                HostArrays.copy(buffer.shadow, 0, source.shadow, region.offset(), HostArrays.length(array));
                source.written = true;
                source.ahead = true;
            }
        }
        for (Buffer buffer : buffers.values()) {
            boolean wanted = graph.inferTransfers() || always.contains(buffer.host);
            if (wanted && (writes.contains(buffer.host) || buffer.ahead)) {
                download(buffer, 0, HostArrays.length(buffer.host));
            }
        }
    }

    /**
     * Copies elements to the host. A buffer that no task wrote is skipped: the task may have reached the array itself,
     * through a static field.
     */
    void download(Buffer buffer, long offset, long count) {
        if (buffer.filled && buffer.written) {
            long start = System.nanoTime();
            buffer.download(offset, count);
            Seed seed = seeds.get(buffer.host);
            if (seed != null) {
                seed.downloaded(buffer.host, offset, count);
            }
            int length = HostArrays.length(buffer.host);
            long bytes = buffer.host instanceof TornadoNativeArray array && count < length
                    ? count * array.getElementSize()
                    : HostArrays.reportedBytes(buffer.host);
            record(Kind.DOWNLOAD, start, bytes);
        }
    }

    private static Set<Object> everyExecution(List<Graph.Transfer> transfers) {
        Set<Object> arrays = identitySet();
        for (Graph.Transfer transfer : transfers) {
            if (transfer.mode() == EVERY_EXECUTION) {
                arrays.addAll(ObjectGraph.arraysIn(transfer.object()));
            }
        }
        return arrays;
    }

    private void record(Kind kind, long start, long bytes) {
        record(kind, -1, "", start, bytes, Grid.NONE);
    }

    /** The host does the work itself here, so submitting it takes as long as doing it. */
    private void record(Kind kind, int task, String label, long start, long bytes, Grid grid) {
        if (observed) {
            long duration = Math.max(System.nanoTime() - start, 1);
            events.add(new Event(kind, index, task, label, start, duration, duration, bytes, grid));
        }
    }

    static Set<Object> identitySet() {
        return Collections.newSetFromMap(new IdentityHashMap<>());
    }
}
