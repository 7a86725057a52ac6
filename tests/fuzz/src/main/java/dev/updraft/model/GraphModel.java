package dev.updraft.model;

import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.FIRST_EXECUTION;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.UNDER_DEMAND;

import dev.updraft.model.World.Vector;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;
import uk.ac.manchester.tornado.api.ImmutableTaskGraph;
import uk.ac.manchester.tornado.api.TaskGraph;

/** A random task graph, and what the manual says that it does, in plain Java. */
final class GraphModel {
    final String name;
    final List<Step> steps = new ArrayList<>();
    final List<Extra> extras = new ArrayList<>();

    /** The upload mode of each array that is used and not consumed. */
    final Map<Vector, Integer> uploads = new LinkedHashMap<>();

    /** The download mode of each array that is written. */
    final Map<Vector, Integer> downloads = new LinkedHashMap<>();

    final Map<Vector, GraphModel> producers = new LinkedHashMap<>();

    /** What the device holds, apart from what is consumed. */
    final Map<Vector, int[]> copies = new HashMap<>();

    boolean hasRun;

    private final World world;

    /** One task. */
    record Step(Kernel kernel, Vector in, Vector out, int scalar) {}

    GraphModel(World world, List<Vector> vectors, List<GraphModel> earlier) {
        this.world = world;
        name = "g" + earlier.size();
        for (int count = 1 + world.below(3); count > 0; count--) {
            steps.add(new Step(
                    world.pick(List.of(Kernel.values())), world.pick(vectors), world.pick(vectors), world.below(100)));
        }
        for (Vector vector : used()) {
            List<GraphModel> makers = earlier.stream()
                    .filter(graph -> graph.downloads.containsKey(vector) && graph.uploads.containsKey(vector))
                    .toList();
            if (!makers.isEmpty() && world.oneIn(3)) {
                producers.put(vector, world.pick(makers));
            } else {
                uploads.put(vector, world.pick(List.of(FIRST_EXECUTION, EVERY_EXECUTION)));
            }
        }
        steps.forEach(step -> downloads.put(step.out(), world.pick(List.of(EVERY_EXECUTION, UNDER_DEMAND))));
        if (world.oneIn(3)) {
            extras.add(new Extra.Total(world, steps.getFirst().in()));
        }
        if (world.oneIn(4)) {
            extras.add(new Extra.Counter());
        }
        if (world.oneIn(4)) {
            extras.add(new Extra.Bodies(world));
        }
    }

    List<Vector> used() {
        return steps.stream()
                .flatMap(step -> Stream.of(step.in(), step.out()))
                .distinct()
                .toList();
    }

    ImmutableTaskGraph build() {
        TaskGraph graph = new TaskGraph(name);
        uploads.forEach((vector, mode) -> graph.transferToDevice(mode, nameOf(vector)));
        producers.forEach((vector, producer) -> graph.consumeFromDevice(producer.name, nameOf(vector)));
        for (int task = 0; task < steps.size(); task++) {
            Step step = steps.get(task);
            graph.task("t" + task, step.kernel().code, step.in().actual, step.out().actual, step.scalar(), world.knobs);
        }
        extras.forEach(extra -> extra.addTo(graph));
        downloads.forEach((vector, mode) -> graph.transferToHost(mode, nameOf(vector)));
        return graph.snapshot();
    }

    private Object nameOf(Vector vector) {
        return world.pickNaming().apply(vector);
    }

    /**
     * Follows an execution. If a task throws, nothing has changed.
     *
     * @param bindings what stands in for some arrays: one from outside the plan, or another that stays on the device
     * @param scalar the first task's
     */
    void execute(Map<Vector, Vector> bindings, int scalar) {
        Map<Vector, int[]> device = new HashMap<>();
        for (Vector original : used()) {
            Vector vector = bindings.getOrDefault(original, original);
            device.put(
                    vector,
                    (isUploaded(vector)
                                    ? vector.expected
                                    : holderOf(vector).copies.get(vector))
                            .clone());
        }
        Function<Vector, int[]> bound = original -> device.get(bindings.getOrDefault(original, original));
        for (int task = 0; task < steps.size(); task++) {
            Step step = steps.get(task);
            step.kernel()
                    .code
                    .apply(
                            new Ints.OnHeap(bound.apply(step.in())),
                            new Ints.OnHeap(bound.apply(step.out())),
                            task == 0 ? scalar : step.scalar(),
                            world.knobs);
        }
        extras.forEach(extra -> extra.executed(bound.apply(steps.getFirst().in())));
        device.forEach((vector, contents) -> holderOf(vector).copies.put(vector, contents));
        downloads.forEach((original, mode) -> {
            if (mode == EVERY_EXECUTION || bindings.containsKey(original)) {
                bindings.getOrDefault(original, original).expected =
                        bound.apply(original).clone();
            }
        });
        hasRun = true;
    }

    private boolean isUploaded(Vector vector) {
        return !producers.containsKey(vector)
                && (uploads.getOrDefault(vector, EVERY_EXECUTION) == EVERY_EXECUTION || !copies.containsKey(vector));
    }

    /** Returns the graph whose copy of an array this one uses. */
    GraphModel holderOf(Vector vector) {
        return producers.getOrDefault(vector, this);
    }

    /** Tells whether an array goes to the device once, and comes back only when it is asked for. */
    boolean staysOnDevice(Vector vector) {
        return uploads.getOrDefault(vector, EVERY_EXECUTION) == FIRST_EXECUTION
                && downloads.getOrDefault(vector, EVERY_EXECUTION) == UNDER_DEMAND;
    }

    @Override
    public String toString() {
        return name + " " + steps + " up " + modes(uploads) + " down " + modes(downloads) + " consumes "
                + producers.entrySet().stream()
                        .map(entry -> entry.getKey() + " of " + entry.getValue().name)
                        .toList()
                + " "
                + extras.stream().map(extra -> extra.getClass().getSimpleName()).toList();
    }

    private static List<String> modes(Map<Vector, Integer> transfers) {
        return transfers.entrySet().stream()
                .map(entry -> entry.getKey()
                        + switch (entry.getValue()) {
                            case FIRST_EXECUTION -> " once";
                            case EVERY_EXECUTION -> " always";
                            default -> " on demand";
                        })
                .toList();
    }
}
