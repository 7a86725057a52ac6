package dev.updraft.model;

import static uk.ac.manchester.tornado.api.enums.DataTransferMode.UNDER_DEMAND;

import dev.updraft.Bindings;
import dev.updraft.Updraft;
import dev.updraft.model.World.Vector;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.ImmutableTaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.TornadoExecutionResult;
import uk.ac.manchester.tornado.api.enums.ProfilerMode;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;

/** What a program does with one random plan. Each step is made on the plan and on its model. */
final class PlanSteps implements AutoCloseable {
    private final World world;
    private final List<GraphModel> graphs = new ArrayList<>();
    private final TornadoExecutionPlan plan;
    private final List<TornadoExecutionPlan> handles = new ArrayList<>();
    private final Map<GraphModel, TornadoExecutionResult> results = new HashMap<>();
    private final Vector spare;

    /** Whether a setting may keep tasks from the device, besides the knobs. */
    private boolean isBatched;

    private boolean isPlacedOnJvm;

    PlanSteps(World world, List<Vector> vectors) {
        this.world = world;
        spare = world.newVector(world.length);
        for (int count = 1 + world.below(3); count > 0; count--) {
            graphs.add(new GraphModel(world, vectors, graphs));
            world.note(graphs.getLast().toString());
        }
        plan = new TornadoExecutionPlan(graphs.stream().map(GraphModel::build).toArray(ImmutableTaskGraph[]::new));
        IntStream.range(0, graphs.size()).forEach(graph -> handles.add(plan.withGraph(graph)));
    }

    /** Returns a graph whose producers have run. */
    private GraphModel readyGraph() {
        return world.pick(graphs.stream()
                .filter(graph -> graph.producers.values().stream().allMatch(producer -> producer.hasRun))
                .toList());
    }

    private TornadoExecutionPlan handleOf(GraphModel graph) {
        return handles.get(graphs.indexOf(graph));
    }

    void executeAll() {
        world.note("execute all");
        boolean isAsync = world.oneIn(3);
        plan.withAllGraphs();
        execute(graphs, Map.of(), null, 1, () -> isAsync ? plan.executeAsync().join() : plan.execute());
    }

    void executeOne() {
        executeOne(readyGraph());
    }

    private void executeOne(GraphModel graph) {
        world.note("execute " + graph.name);
        execute(List.of(graph), Map.of(), null, 1, handleOf(graph)::execute);
    }

    void executeInThreads() {
        GraphModel graph = readyGraph();
        int threads = 2 + world.below(3);
        world.note("execute " + graph.name + " in " + threads + " threads");
        execute(List.of(graph), Map.of(), null, threads, () -> {
            World.inThreads(threads, _ -> handleOf(graph).execute());
            return handleOf(graph).getPlanResult(0);
        });
    }

    /**
     * While an array is replaced, the device may forget it, unless it holds a result. So that this cannot show, plain
     * executions come before and after.
     */
    void executeRebound() {
        GraphModel graph = readyGraph();
        executeOne(graph);
        if (graph.hasRun) {
            executeRebound(graph);
        }
        if (graph.hasRun) {
            executeOne(graph);
        }
    }

    private void executeRebound(GraphModel graph) {
        List<Vector> own = graph.used().stream()
                .filter(vector ->
                        graph.downloads.containsKey(vector) || Arrays.equals(vector.expected, graph.copies.get(vector)))
                .filter(vector -> graphs.stream().noneMatch(other -> other.producers.containsKey(vector)))
                .collect(Collectors.toCollection(ArrayList::new));
        world.shuffle(own);
        List<Vector> resident = own.stream().filter(graph::staysOnDevice).toList();
        Map<Vector, Vector> replacements = resident.size() > 1
                ? Map.of(resident.get(0), resident.get(1), resident.get(1), resident.get(0))
                : own.isEmpty() ? Map.of() : Map.of(own.getFirst(), spare);
        int scalar = world.below(100);
        world.note("execute " + graph.name + " with " + replacements + " and the scalar " + scalar);
        Bindings bindings = Bindings.ofArgument(graph.name + ".t0", 2, scalar);
        Function<Vector, Object> nameOf = world.pickNaming();
        for (Map.Entry<Vector, Vector> replacement : replacements.entrySet()) {
            bindings = bindings.and(nameOf.apply(replacement.getKey()), nameOf.apply(replacement.getValue()));
        }
        Bindings all = bindings;
        execute(List.of(graph), replacements, scalar, 1, () -> handleOf(graph).execute(all));
    }

    private void execute(
            List<GraphModel> selected,
            Map<Vector, Vector> replacements,
            @Nullable Integer scalar,
            int times,
            Supplier<TornadoExecutionResult> execution) {
        boolean shouldFail = World.fails(() -> {
            for (int time = 0; time < times; time++) {
                selected.forEach(graph -> graph.execute(
                        replacements, scalar == null ? graph.steps.getFirst().scalar() : scalar));
            }
        });
        long onJvm = Updraft.jvmTaskRuns();
        boolean failed = World.fails(() -> {
            TornadoExecutionResult result = execution.get();
            selected.forEach(graph -> results.put(graph, result));
        });
        World.same("the number of exceptions", shouldFail ? 1 : 0, failed ? 1 : 0);
        if (failed) {
            // What a failure leaves on a device is unspecified.
            free();
        } else if (world.hasDevice && !isBatched && !isPlacedOnJvm) {
            long refused = selected.stream()
                    .flatMap(graph -> graph.steps.stream())
                    .filter(step -> step.kernel().fallsBack(world.knobs))
                    .count();
            World.same("the number of tasks that ran on the JVM", times * refused, Updraft.jvmTaskRuns() - onJvm);
        }
    }

    void fetch() {
        GraphModel graph = world.pick(graphs);
        TornadoExecutionResult result = results.get(graph);
        Vector vector = world.pick(List.copyOf(graph.downloads.keySet()));
        if (result != null) {
            world.note("fetch the extras of " + graph.name);
            graph.extras.forEach(extra -> extra.check(result));
        }
        int[] contents = graph.holderOf(vector).copies.get(vector);
        if (result != null && contents != null && graph.downloads.get(vector) == UNDER_DEMAND) {
            world.note("fetch " + vector + " from " + graph.name);
            plan.withGraph(graphs.indexOf(graph));
            plan.getPlanResult(0).transferToHost(vector.actual);
            vector.expected = contents.clone();
        }
    }

    void upload() {
        GraphModel graph = world.pick(graphs);
        Vector vector = world.pick(graph.used());
        if (graph.hasRun) {
            world.note("upload " + vector + " to " + graph.name);
            handleOf(graph).transferToDevice(vector.actual);
            graph.holderOf(vector).copies.put(vector, vector.expected.clone());
        }
    }

    void disturbExtras() {
        GraphModel graph = world.pick(graphs);
        world.note("the host changes the extras of " + graph.name);
        graph.extras.forEach(extra -> extra.disturb(world));
    }

    void free() {
        world.note("free");
        plan.withAllGraphs().freeDeviceMemory();
        results.clear();
        for (GraphModel graph : graphs) {
            graph.copies.clear();
            graph.hasRun = false;
            graph.extras.forEach(Extra::resume);
        }
    }

    /** Changes a setting, none of which may change a result. */
    void configure() {
        TornadoExecutionPlan all = plan.withAllGraphs();
        GraphModel graph = world.pick(graphs);
        int choice = world.below(7);
        world.note(List.of(
                                "batch",
                                "profile",
                                "stop profiling",
                                "precompile",
                                "place on the JVM",
                                "place t0 on the JVM",
                                "place on the device")
                        .get(choice)
                + " (" + graph.name + ")");
        switch (choice) {
            case 0 -> handleOf(graph).withBatch(Math.max(world.length / 700, 1) + "KB");
            case 1 -> all.withProfiler(ProfilerMode.SILENT);
            case 2 -> all.withoutProfiler();
            case 3 -> all.withPreCompilation();
            case 4 -> all.withDevice(Updraft.jvmDevice());
            case 5 -> all.withDevice(graph.name + ".t0", Updraft.jvmDevice());
            default -> all.withDevice(TornadoExecutionPlan.DEFAULT_DEVICE);
        }
        isBatched |= choice == 0;
        isPlacedOnJvm = choice < 4 ? isPlacedOnJvm : choice < 6;
    }

    @Override
    public void close() throws TornadoExecutionPlanException {
        plan.close();
    }
}
