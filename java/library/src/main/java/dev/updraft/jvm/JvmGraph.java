package dev.updraft.jvm;

import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import dev.updraft.engine.Event.Kind;
import dev.updraft.engine.Graph;
import dev.updraft.engine.HostArrays;
import java.lang.foreign.MemorySegment;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.function.Consumer;
import uk.ac.manchester.tornado.api.exceptions.TornadoMemoryException;
import uk.ac.manchester.tornado.api.exceptions.TornadoOutOfMemoryException;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/**
 * One graph's data on the JVM device. So that transfer modes mean what they mean on a GPU, it has a copy of each array.
 * Tasks get that copy where {@link StandIns} allows it. Any other array is given the device's contents for the time of an
 * execution, and then its own again, unless it is a result.
 */
final class JvmGraph {
    /** By the host's array, for as long as that lives. Arrays are equal only to themselves. */
    final Map<Object, Copy> copies = new WeakHashMap<>();

    /** The regions of other graphs' arrays that this graph's arrays show. */
    final IdentityHashMap<Object, Region> regions = new IdentityHashMap<>();

    /** By the array that is reduced into. They outlive its copy, as the result that the host holds does. */
    final Map<Object, Seed> seeds = new WeakHashMap<>();

    final Journal journal;
    Graph graph;
    long memoryLimit;

    /** When it last ran, by its session's count, or 0 if it has not since its memory was freed. */
    long lastRun;

    /** Where each array's own contents wait while it shows the device's, or where its copy's next contents are made. */
    private final Map<Object, Object> spares = new WeakHashMap<>();

    /** Part of another graph's array. */
    record Region(JvmGraph owner, Object array, long offset) {}

    JvmGraph(Graph graph, Journal journal) {
        this.graph = graph;
        this.journal = journal;
    }

    /**
     * Runs tasks on what the device holds, and makes the transfers around them. If they throw, the host's arrays and
     * the device's copies stay as they were.
     *
     * @param consumed the arrays whose copies come from other graphs
     * @param wanted the arrays that any graph consumes, which this one uploads even if it does not use them
     */
    void execute(Uses uses, Set<Object> consumed, List<Object> wanted, long time, Consumer<Map<Object, Object>> tasks) {
        Set<Object> always = arraysOf(graph.uploads(), true);
        Set<Object> results = arraysOf(graph.downloads(), true);
        Set<Object> named = arraysOf(graph.uploads(), false);
        named.addAll(arraysOf(graph.downloads(), false));
        named.addAll(consumed);
        addIndirect(uses, named);
        checkLimit(uses.used);
        Set<Object> replaced = StandIns.allowedBy(uses, union(named, copies.keySet()));
        replaced.removeIf(regions::containsKey);
        Set<Object> used = HostArrays.identitySet(uses.used);
        Set<Object> fetched = HostArrays.identitySet(replaced);
        fetched.retainAll(results);
        replaced.forEach(uses.used::remove);
        Set<Object> changed = HostArrays.identitySet(uses.written);
        replaced.forEach(changed::remove);
        Claim claim = Claim.of(used, union(changed, fetched));
        // Until there is a claim, an array may show another execution's contents.
        while (changed.addAll(differing(uses.used, changed, always))) {
            claim.release();
            claim = Claim.of(used, union(changed, fetched));
        }
        try {
            Set<Object> held = HostArrays.identitySet(wanted);
            held.removeIf(array -> !named.contains(array) || !HostArrays.isWritable(array));
            held.addAll(used);
            Map<Object, Object> own = setAside(changed);
            Set<Object> uploaded = HostArrays.identitySet(held);
            uploaded.removeIf(array -> copies.containsKey(array) && !always.contains(array));
            try {
                lend(uses, own, always, consumed);
                uploaded.forEach(array -> journal.copied(Kind.UPLOAD, System.nanoTime(), array));
                IdentityHashMap<Object, Object> standIns = new IdentityHashMap<>();
                for (Object array : replaced) {
                    standIns.put(array, standIn(array, uploaded.contains(array), uses.written.contains(array)));
                }
                tasks.accept(standIns);
                for (Object array : held) {
                    Object standIn = standIns.get(array);
                    if (standIn != null) {
                        adopt(array, standIn, uses.written.contains(array), uploaded.contains(array), time);
                        continue;
                    }
                    Copy copy = copies.get(array);
                    Object before = copy == null || uploaded.contains(array) ? own.get(array) : copy.contents;
                    boolean isWritten =
                            uses.isWritten(array, before) || (results.contains(array) && uses.written.contains(array));
                    keep(array, isWritten, uploaded.contains(array), time);
                }
                // An array that comes back into use is uploaded again, unless that would lose a result.
                copies.entrySet().removeIf(copy -> !held.contains(copy.getKey()) && !copy.getValue().isAhead);
                spares.keySet().retainAll(held);
                own.keySet().removeIf(array -> results.contains(array) && uses.written.contains(array));
                lastRun = time;
            } finally {
                own.forEach((array, contents) -> HostArrays.assign(contents, array));
                uses.reduced.keySet().stream()
                        .map(seeds::get)
                        .filter(Objects::nonNull)
                        .forEach(Seed::ignoreWrites);
            }
            for (Object array : results) {
                Copy copy = copies.get(array);
                if (copy != null && copy.isAhead) {
                    download(array, 0, HostArrays.length(array));
                }
            }
        } finally {
            claim.release();
        }
    }

    private static Set<Object> union(Collection<Object> some, Collection<Object> others) {
        Set<Object> all = HostArrays.identitySet(some);
        all.addAll(others);
        return all;
    }

    /** Returns what tasks get in place of an array. Whatever changes is made apart, so that a failure spoils no copy. */
    private Object standIn(Object array, boolean isUploaded, boolean isWritten) {
        Copy copy = copies.get(array);
        if (copy != null && !isUploaded && !isWritten) {
            return copy.contents;
        }
        Object source = copy == null || isUploaded ? array : copy.contents;
        Object spare = spares.get(array);
        if (spare == null) {
            long start = System.nanoTime();
            spare = copyOf(source);
            spares.put(array, spare);
            if (copy == null) {
                journal.copied(Kind.ALLOCATE, start, array);
            }
        } else {
            HostArrays.copy(source, 0, spare, 0, HostArrays.length(array));
        }
        return spare;
    }

    /** Makes an array's stand-in its copy, after the tasks. */
    @SuppressWarnings("ReferenceEquality") // Arrays are known by identity.
    private void adopt(Object array, Object standIn, boolean isWritten, boolean isUploaded, long time) {
        Copy copy = copies.get(array);
        if (copy == null) {
            copy = new Copy(standIn);
            copies.put(array, copy);
            spares.remove(array);
        } else if (copy.contents != standIn) {
            spares.put(array, copy.contents);
            copy.contents = standIn;
        }
        copy.ran(isWritten, isUploaded, time);
    }

    /** Returns the other arrays in use whose contents on the device are not the host's. */
    private List<Object> differing(Set<Object> used, Set<Object> known, Set<Object> always) {
        return used.stream()
                .filter(array -> {
                    Copy copy = known.contains(array) || always.contains(array) ? null : copies.get(array);
                    return regions.containsKey(array) || (copy != null && !HostArrays.areEqual(array, copy.contents));
                })
                .toList();
    }

    private Map<Object, Object> setAside(Set<Object> arrays) {
        IdentityHashMap<Object, Object> own = new IdentityHashMap<>();
        for (Object array : arrays) {
            Object spare = spares.computeIfAbsent(array, JvmGraph::copyOf);
            HostArrays.assign(array, spare);
            own.put(array, spare);
        }
        return own;
    }

    /** Has the host's arrays show the device's contents while they are read. The reader gets those that are ahead. */
    void showCopies(Consumer<List<Object>> reader) {
        Map<Object, Copy> shown = new HashMap<>(copies);
        Claim claim = Claim.of(List.of(), shown.keySet());
        try {
            Map<Object, Object> own = setAside(shown.keySet());
            try {
                show(shown.keySet());
                shown.values().removeIf(copy -> !copy.isAhead);
                reader.accept(List.copyOf(shown.keySet()));
            } finally {
                own.forEach((array, contents) -> HostArrays.assign(contents, array));
            }
        } finally {
            claim.release();
        }
    }

    /** Where views overlap, the newest copy wins. */
    private void show(Collection<Object> arrays) {
        arrays.stream()
                .filter(copies::containsKey)
                .map(array -> Map.entry(array, Objects.requireNonNull(copies.get(array))))
                .sorted(Comparator.comparingLong(entry -> entry.getValue().lastRun))
                .forEachOrdered(entry -> HostArrays.assign(entry.getValue().contents, entry.getKey()));
    }

    void freeMemory() {
        copies.clear();
        spares.clear();
        lastRun = 0;
    }

    private static Set<Object> arraysOf(List<Graph.Transfer> transfers, boolean everyExecution) {
        return HostArrays.identitySet(ObjectGraph.arraysIn(transfers.stream()
                .filter(transfer -> !everyExecution || transfer.mode() == EVERY_EXECUTION)
                .map(Graph.Transfer::object)
                .toArray()));
    }

    /** Adds the arrays that tasks may use unseen, and those that share memory with the ones that they use. */
    private void addIndirect(Uses uses, Set<Object> named) {
        Set<Object> known = HostArrays.identitySet(named);
        known.addAll(copies.keySet());
        uses.addUnseen(known);
        known.addAll(uses.used);
        known.removeIf(array -> !(array instanceof TornadoNativeArray));
        for (List<Object> views : HostArrays.overlapping(known)) {
            if (views.stream().anyMatch(uses.used::contains)) {
                boolean writes = views.stream().anyMatch(uses.written::contains);
                views.forEach(view -> uses.add(view, writes));
            }
        }
    }

    private void checkLimit(Set<Object> arrays) {
        long bytes = arrays.stream().mapToLong(HostArrays::reportedBytes).sum();
        if (memoryLimit > 0 && bytes > memoryLimit) {
            throw new TornadoMemoryException("Graph " + graph.name() + " needs " + bytes + " bytes, and its limit is "
                    + memoryLimit + ". Raise the limit, or use withBatch().");
        }
    }

    /** Puts the device's contents into the arrays whose own have been set aside. */
    private void lend(Uses uses, Map<Object, Object> own, Set<Object> always, Set<Object> consumed) {
        IdentityHashMap<Object, MemorySegment> starts = new IdentityHashMap<>();
        for (Object array : uses.reduced.keySet()) {
            if (uses.written.contains(array) && !consumed.contains(array) && !(array instanceof boolean[])) {
                starts.put(array, seeds.computeIfAbsent(array, Seed::new).start(array));
            }
        }
        show(own.keySet().stream().filter(array -> !always.contains(array)).toList());
        own.forEach((array, contents) -> {
            if (always.contains(array)) {
                HostArrays.assign(contents, array);
            }
        });
        starts.forEach((array, start) -> {
            long size = HostArrays.elementBytes(array);
            Objects.requireNonNull(uses.reduced.get(array)).stream()
                    .forEach(index ->
                            MemorySegment.copy(start, index * size, HostArrays.segment(array), index * size, size));
        });
        regions.forEach((array, region) -> {
            Copy source = region.owner().copies.get(region.array());
            if (source != null && own.containsKey(array)) {
                HostArrays.copy(source.contents, region.offset(), array, 0, HostArrays.length(array));
            }
        });
    }

    /** Brings an array's copy up to date with what the array holds after the tasks. */
    private void keep(Object array, boolean isWritten, boolean isUploaded, long time) {
        Copy copy = copies.get(array);
        if (copy == null) {
            long start = System.nanoTime();
            copy = new Copy(copyOf(array));
            copies.put(array, copy);
            journal.copied(Kind.ALLOCATE, start, array);
        } else if (isWritten || isUploaded) {
            HostArrays.assign(array, copy.contents);
        }
        copy.ran(isWritten, isUploaded, time);
        Region region = regions.get(array);
        Copy source = region == null ? null : region.owner().copies.get(region.array());
        if (region != null && source != null) {
            HostArrays.assign(array, copy.contents);
            HostArrays.copy(array, 0, source.contents, region.offset(), HostArrays.length(array));
            source.isAhead |= isWritten;
            copy.isAhead = true;
        }
    }

    static Object copyOf(Object array) {
        try {
            return HostArrays.copyOf(array, 0, HostArrays.length(array));
        } catch (OutOfMemoryError e) {
            throw new TornadoOutOfMemoryException("The JVM device cannot allocate " + HostArrays.reportedBytes(array)
                    + " bytes: " + e.getMessage() + ". Raise -Xmx, or -XX:MaxDirectMemorySize for off-heap arrays.");
        }
    }

    /** Gives the host the results that only this graph has, except those in some arrays. */
    void downloadAllBut(List<Object> arrays) {
        Map<Object, Copy> others = new HashMap<>(copies);
        arrays.forEach(others::remove);
        others.forEach((array, copy) -> {
            if (copy.isAhead) {
                download(array, 0, HostArrays.length(array));
            }
        });
    }

    void upload(Object array) {
        if (HostArrays.isWritable(array)) {
            Copy copy = copies.computeIfAbsent(array, _ -> new Copy(copyOf(array)));
            HostArrays.assign(array, copy.contents);
            copy.isAhead = false;
        }
    }

    /** Gives the host some elements of an array that has a copy here. */
    void download(Object array, long offset, long count) {
        long start = System.nanoTime();
        Copy copy = Objects.requireNonNull(copies.get(array));
        boolean isWhole = count == HostArrays.length(array);
        HostArrays.copy(copy.contents, offset, array, offset, count);
        copy.isAhead &= !isWhole;
        Seed seed = seeds.get(array);
        if (seed != null) {
            seed.downloaded(array, offset, count);
        }
        journal.copied(
                Kind.DOWNLOAD,
                start,
                isWhole ? HostArrays.reportedBytes(array) : count * HostArrays.elementBytes(array));
    }

    /** Returns the arrays with a copy here that stand for an array: itself, or else those that share its memory. */
    List<Object> holding(Object array) {
        return copies.containsKey(array)
                ? List.of(array)
                : copies.keySet().stream()
                        .filter(held -> HostArrays.overlap(held, array))
                        .toList();
    }

    boolean consumes(Object array) {
        Object[] consumed =
                graph.consumed().stream().map(Graph.Consumed::object).toArray();
        return HostArrays.identitySet(ObjectGraph.arraysIn(consumed)).contains(array);
    }

    /** Tells whether this graph has adopted a copy that is another's own. */
    boolean sharesCopyOf(JvmGraph producer) {
        return copies.entrySet().stream()
                .anyMatch(held -> held.getValue().equals(producer.copies.get(held.getKey()))
                        && !producer.consumes(held.getKey()));
    }

    /** Returns when this graph last ran with an array, or -1. */
    long lastRunWith(Object array) {
        return holding(array).stream()
                .mapToLong(held -> Objects.requireNonNull(copies.get(held)).lastRun)
                .max()
                .orElse(-1);
    }
}
