package dev.updraft.examples.cull;

import dev.updraft.examples.common.Example;
import dev.updraft.examples.common.Picture;
import dev.updraft.examples.common.Report;
import dev.updraft.examples.common.Timing;
import dev.updraft.examples.cull.Culler.Outcome;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;

/** Culls a generated city, checks the lists, and draws the city from above. */
@Command(name = "cull", description = "Hierarchical-Z occlusion culling.", showDefaultValues = true)
public final class CullDemo extends Example {
    private static final int MAX_INSTANCES = 1 << 26;
    private static final int MAX_PIXELS = 16384;
    private static final int BRUTE_FORCE_SAMPLE = 1 << 17;
    private static final int MAP_PIXELS = 1024;

    @Option(names = "--instances", description = "The number of buildings, up to 67108864.")
    int instances = 1 << 16;

    @Option(names = "--width", description = "The viewport's width, up to 16384.")
    int width = 1279;

    @Option(names = "--height", description = "The viewport's height, up to 16384.")
    int height = 719;

    @Option(names = "--no-occlusion", description = "Cull by the view frustum only.")
    boolean frustumOnly;

    @Option(names = "--benchmark", description = "Time and check, but draw nothing.")
    boolean benchmark;

    @Option(
            names = "--scene",
            paramLabel = "FILE",
            description = "Also write the scene for the CUDA twin to a new file.")
    @Nullable
    Path scene;

    /** Creates the command with its defaults. */
    public CullDemo() {}

    @Override
    protected void run(Report report) throws IOException, TornadoExecutionPlanException {
        require(instances >= 1 && instances <= MAX_INSTANCES, "--instances must be from 1 to " + MAX_INSTANCES);
        require(
                Math.min(width, height) >= 1 && Math.max(width, height) <= MAX_PIXELS,
                "--width and --height must be from 1 to " + MAX_PIXELS);
        require(scene == null || !Files.exists(scene), scene + " exists already");
        report.progress("generating %d buildings".formatted(instances));
        City city = City.generate(instances);
        Camera camera = City.camera(width, height);
        Culler culler = new Culler(camera.viewProjection(), render(camera, city), !frustumOnly);
        DrawList visible = new DrawList(instances);
        DrawList occluded = new DrawList(instances);

        try (TornadoExecutionPlan plan =
                new TornadoExecutionPlan(frame(culler, city, visible, occluded).snapshot())) {
            double micros = benchmark ? Timing.settledMicros(plan::execute) : Timing.medianMicros(plan::execute);
            report.time("pyramid and culling", micros, instances / micros, "million instances/s");
            plan.execute().transferToHost(visible, occluded);
        }
        report.progress("%d visible, %d occluded".formatted(visible.count(), occluded.count()));

        Outcome[] outcomes = onJvm(culler, city.buildings());
        report.check("the visible list is the JVM's", holdsExactly(visible, outcomes, Outcome.VISIBLE));
        report.check("the occluded list is the JVM's", holdsExactly(occluded, outcomes, Outcome.OCCLUDED));
        BruteForce rays = new BruteForce(camera, culler.pyramid().level(0));
        int stride = Math.ceilDiv(instances, BRUTE_FORCE_SAMPLE) | 1;
        report.check(
                "no box that a ray sees is culled",
                IntStream.range(0, instances)
                        .parallel()
                        .noneMatch(i -> i % stride == 0
                                && outcomes[i] != Outcome.VISIBLE
                                && rays.sees(city.buildings().get(i))));

        if (scene != null) {
            SceneFile.write(scene, culler, city.buildings(), visible.count(), occluded.count());
        }
        if (!benchmark) {
            save(map(city, outcomes));
        }
    }

    /** Stands in for a renderer's depth pass. */
    private static Pyramid render(Camera camera, City city) throws TornadoExecutionPlanException {
        Pyramid pyramid = Pyramid.allocate(camera.width(), camera.height());
        TaskGraph graph = new TaskGraph("depth")
                .transferToDevice(DataTransferMode.FIRST_EXECUTION, city.blocks(), pyramid)
                .task("render", camera::render, city.blocks(), pyramid)
                .transferToHost(DataTransferMode.EVERY_EXECUTION, pyramid);
        try (TornadoExecutionPlan plan = new TornadoExecutionPlan(graph.snapshot())) {
            plan.execute();
        }
        return pyramid;
    }

    private static TaskGraph frame(Culler culler, City city, DrawList visible, DrawList occluded) {
        Pyramid pyramid = culler.pyramid();
        TaskGraph graph =
                new TaskGraph("frame").transferToDevice(DataTransferMode.FIRST_EXECUTION, pyramid, city.buildings());
        for (int level = 1; level < pyramid.levels(); level++) {
            graph.task("level" + level, pyramid.level(level)::halve, pyramid.level(level - 1));
        }
        return graph.task("cull", culler::cull, city.buildings(), visible, occluded)
                .transferToHost(DataTransferMode.UNDER_DEMAND, visible, occluded);
    }

    /** The same methods, called directly. The host's pyramid holds only the depth buffer until now. */
    private static Outcome[] onJvm(Culler culler, Boxes buildings) {
        Pyramid pyramid = culler.pyramid();
        for (int level = 1; level < pyramid.levels(); level++) {
            pyramid.level(level).halve(pyramid.level(level - 1));
        }
        Outcome[] outcomes = new Outcome[buildings.count()];
        Arrays.parallelSetAll(outcomes, i -> culler.classify(buildings.get(i)));
        return outcomes;
    }

    private static boolean holdsExactly(DrawList list, Outcome[] outcomes, Outcome outcome) {
        return Arrays.equals(
                list.instances().parallel().sorted().toArray(),
                IntStream.range(0, outcomes.length)
                        .filter(i -> outcomes[i] == outcome)
                        .toArray());
    }

    private static Picture map(City city, Outcome[] outcomes) {
        Picture picture = new Picture(MAP_PIXELS, MAP_PIXELS + 40);
        for (int i = 0; i < outcomes.length; i++) {
            draw(picture, city.buildings().get(i), colour(outcomes[i]));
        }
        for (int i = 0; i < city.blocks().count(); i++) {
            draw(picture, city.blocks().get(i), 0x222222);
        }
        int x = 12;
        for (Outcome outcome : Outcome.values()) {
            picture.rectangle(x, MAP_PIXELS + 12, 15, 15, colour(outcome));
            picture.label(x + 24, MAP_PIXELS + 12, outcome.name());
            x += 160;
        }
        return picture;
    }

    private static int colour(Outcome outcome) {
        return switch (outcome) {
            case OUTSIDE -> 0xd0d0d0;
            case OCCLUDED -> 0xe8821e;
            case VISIBLE -> 0x1f6fb5;
        };
    }

    private static void draw(Picture picture, Box box, int colour) {
        double scale = MAP_PIXELS / City.EXTENT;
        picture.rectangle(
                box.low().x() * scale,
                MAP_PIXELS - box.high().z() * scale,
                (box.high().x() - box.low().x()) * scale,
                (box.high().z() - box.low().z()) * scale,
                colour);
    }
}
