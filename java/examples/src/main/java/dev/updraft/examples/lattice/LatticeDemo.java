package dev.updraft.examples.lattice;

import dev.updraft.examples.common.Example;
import dev.updraft.examples.common.LogPlot;
import dev.updraft.examples.common.Picture;
import dev.updraft.examples.common.Report;
import dev.updraft.examples.common.Timing;
import dev.updraft.math.Philox;
import java.io.IOException;
import java.util.List;
import java.util.stream.IntStream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;

/** Checks the Wilson-clover operator, then solves for a quark propagator and plots the pion correlator. */
@Command(
        name = "lattice",
        description = "Lattice QCD: the Wilson-clover Dirac operator and a solver.",
        showDefaultValues = true)
public final class LatticeDemo extends Example {
    private static final double KAPPA = 0.11;
    private static final double DISORDER = 0.2;
    private static final int MAX_EXTENT = 48;
    private static final double FLOPS_PER_SITE = 1320;

    @Option(names = "--space", description = "Sites along each axis of space: even, from 4 to 48.")
    int space = 4;

    @Option(names = "--time", description = "Sites in time: even, from 4 to 48.")
    int time = 16;

    @Option(names = "--clover", description = "The clover coefficient, from 0 (no clover term) to 2.")
    double clover = 1;

    @Option(names = "--double", description = "Solve or time in double precision.")
    boolean wide;

    @Option(names = "--benchmark", description = "Only time the hopping term, and check a sample of it.")
    boolean benchmark;

    /** Creates the command with its defaults. */
    public LatticeDemo() {}

    @Override
    protected void run(Report report) throws IOException, TornadoExecutionPlanException {
        require(
                IntStream.of(space, time).allMatch(n -> n >= 4 && n <= MAX_EXTENT && n % 2 == 0),
                "--space and --time must be even, from 4 to " + MAX_EXTENT);
        require(clover >= 0 && clover <= 2, "--clover must be from 0 to 2");
        Lattice lattice = new Lattice(space, time);
        Gauge gauge = Gauge.random(new Philox(1), DISORDER);
        Precision<?> precision = wide ? Precision.DOUBLE : Precision.FLOAT;
        if (benchmark) {
            benchmark(new Dirac<>(new Theory(lattice, gauge, KAPPA, 0), precision), report);
            return;
        }
        Theory small = new Theory(new Lattice(4, 6), gauge, KAPPA, clover);
        new Physics<>(small, Precision.FLOAT, report).check();
        new Physics<>(small, Precision.DOUBLE, report).check();
        pion(new Dirac<>(new Theory(lattice, gauge, KAPPA, clover), precision), report);
    }

    /** The correlator at a time is the squared norm there of the solutions for all 12 point sources. */
    private <C extends Complex<C>> void pion(Dirac<C> dirac, Report report)
            throws IOException, TornadoExecutionPlanException {
        List<Site> sites = dirac.theory.sites();
        double tolerance = wide ? 1e-12 : 1e-7;
        double[] correlator = new double[time];
        double[] residuals = {};
        try (Solver<C> solver = new Solver<>(dirac)) {
            for (int component = 0; component < Field.SPINOR_COMPONENTS; component++) {
                Wave source = Wave.point(component);
                Solver.Solution solution = solver.solve(source, tolerance);
                sites.forEach(
                        site -> correlator[site.t()] += solution.psi().at(site).normSquared());
                residuals = solution.residuals().stream()
                        .mapToDouble(Double::doubleValue)
                        .toArray();
                report.progress("source %d of 12: %d iterations".formatted(component + 1, residuals.length));
                if (component == Field.SPINOR_COMPONENTS - 1) {
                    report.within(
                            "the textbook's M times the solution is the source",
                            dirac.theory.dirac(solution.psi(), 1).errorFrom(source, sites),
                            20 * tolerance);
                }
            }
        }
        Picture picture = new Picture(1200, 480);
        new LogPlot("RESIDUAL", "ITERATION", residuals).draw(picture, 0, 600);
        new LogPlot("PION CORRELATOR", "TIME", correlator).draw(picture, 600, 600);
        save(picture);
    }

    private static <C extends Complex<C>> void benchmark(Dirac<C> dirac, Report report)
            throws TornadoExecutionPlanException {
        Lattice lattice = dirac.theory.lattice();
        Wave wave = Wave.random(new Philox(2));
        Field<C> psi = dirac.pack(wave, Dirac.ODD, dirac.spinors());
        Field<C> out = dirac.spinors();
        TaskGraph graph = new TaskGraph("benchmark")
                .transferToDevice(DataTransferMode.FIRST_EXECUTION, dirac.toEven, psi)
                .task("hop", dirac.toEven::apply, dirac.evenTerm, psi, out)
                .transferToHost(DataTransferMode.UNDER_DEMAND, out);
        try (TornadoExecutionPlan plan = new TornadoExecutionPlan(graph.snapshot())) {
            double micros = Timing.settledMicros(plan::execute);
            report.time("hopping term", micros, FLOPS_PER_SITE * lattice.sites() / micros / 1e3, "GFLOP/s");
            plan.execute().transferToHost(out);
        }
        Philox random = new Philox(3);
        List<Site> sample = IntStream.range(0, 512)
                .mapToObj(i -> lattice.site(Dirac.EVEN, random.intAt(i, lattice.sites())))
                .toList();
        report.within(
                "explicit gamma matrices",
                dirac.unpack(out, psi).errorFrom(dirac.theory.hopping(wave, 1), sample),
                dirac.precision.tolerance());
    }
}
