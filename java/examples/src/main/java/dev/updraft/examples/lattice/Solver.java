package dev.updraft.examples.lattice;

import java.util.ArrayList;
import java.util.List;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/**
 * Solves M psi = b by conjugate gradients on the normal equations of the even sites' Schur complement,
 * S = A - kappa^2 D A^-1 D. Fields and step lengths stay on the device; the host reads one float an iteration.
 */
final class Solver<C extends Complex<C>> implements AutoCloseable {
    private static final int MAX_ITERATIONS = 2000;

    /** The solution, which the next solve overwrites, and the relative residual before each iteration. */
    record Solution(Wave psi, List<Double> residuals) {}

    /** What one iteration hands to the next. {@code previous} is the last squared norm of the residual. */
    record State<C extends Complex<C>>(Field<C> x, Field<C> residual, Field<C> direction, FloatArray previous) {
        void reset(C zero) {
            previous.set(0, 1);
            Colour<C> black = new Colour<>(zero, zero, zero);
            Spinor<C> nothing = new Spinor<>(new Weyl<>(black, black), new Weyl<>(black, black));
            for (@Parallel int i = 0; i < x.sites(); i++) {
                x.setSpinor(i, nothing);
                direction.setSpinor(i, nothing);
            }
        }

        void turn(FloatArray norm) {
            for (@Parallel int i = 0; i < x.sites(); i++) {
                direction.setSpinor(
                        i, residual.spinor(i).plus(direction.spinor(i).times(norm.get(0) / previous.get(0))));
            }
        }

        void descend(FloatArray norm, FloatArray curvature, Field<C> image) {
            for (@Parallel int i = 0; i < x.sites(); i++) {
                float step = norm.get(0) / curvature.get(0);
                x.setSpinor(i, x.spinor(i).plus(direction.spinor(i).times(step)));
                residual.setSpinor(i, residual.spinor(i).plus(image.spinor(i).times(-step)));
            }
            previous.set(0, norm.get(0));
        }
    }

    private final Dirac<C> dirac;
    private final Field<C> evenSource;
    private final Field<C> oddSource;
    private final Field<C> oddSolution;
    private final State<C> state;
    private final FloatArray norm = new FloatArray(1);
    private final TornadoExecutionPlan plan;

    Solver(Dirac<C> dirac) {
        this.dirac = dirac;
        evenSource = dirac.spinors();
        oddSource = dirac.spinors();
        oddSolution = dirac.spinors();
        state = new State<>(dirac.spinors(), dirac.spinors(), dirac.spinors(), new FloatArray(1));
        plan = new TornadoExecutionPlan(start().snapshot(), iterate().snapshot(), finish().snapshot());
    }

    /** Iterates until the residual has shrunk by {@code tolerance}, or the iterations run out. */
    Solution solve(Wave source, double tolerance) {
        dirac.pack(source, Dirac.EVEN, evenSource);
        dirac.pack(source, Dirac.ODD, oddSource);
        plan.withGraph(0).execute();
        plan.withGraph(1).execute();
        double initial = norm.get(0);
        List<Double> residuals = new ArrayList<>(List.of(1.0));
        while (residuals.getLast() > tolerance && residuals.size() < MAX_ITERATIONS) {
            plan.execute();
            residuals.add(Math.sqrt(norm.get(0) / initial));
        }
        plan.withGraph(2).execute().transferToHost(state.x());
        return new Solution(dirac.unpack(state.x(), oddSolution), residuals);
    }

    @Override
    public void close() throws TornadoExecutionPlanException {
        plan.close();
    }

    /** Folds the odd sites' source into the even sites', and starts from x = 0. */
    private TaskGraph start() {
        Field<C> odd = dirac.spinors();
        Field<C> folded = dirac.spinors();
        TaskGraph graph = graph("start")
                .transferToDevice(DataTransferMode.EVERY_EXECUTION, evenSource, oddSource)
                .task("invert", Solver::multiply, dirac.oddInverse, oddSource, odd)
                .task("fold", dirac.toEven::applyAndAdd, new SiteTerm.Identity<C>(), evenSource, kappa(), odd, folded);
        return schur(graph, "adjoint", dirac.toOdd.dagger(), dirac.toEven.dagger(), folded, state.residual())
                .task("reset", state::reset, dirac.precision.real(0))
                .persistOnDevice(state);
    }

    private TaskGraph iterate() {
        Field<C> half = dirac.spinors();
        Field<C> image = dirac.spinors();
        FloatArray curvature = new FloatArray(1);
        TaskGraph graph = graph("iterate")
                .consumeFromDevice("start", state)
                .task("norm", Solver::normSquared, state.residual(), norm)
                .task("turn", state::turn, norm);
        schur(graph, "schur", dirac.toOdd, dirac.toEven, state.direction(), half)
                .task("curvature", Solver::normSquared, half, curvature);
        return schur(graph, "adjoint", dirac.toOdd.dagger(), dirac.toEven.dagger(), half, image)
                .task("descend", state::descend, norm, curvature, image)
                .transferToHost(DataTransferMode.EVERY_EXECUTION, norm)
                .persistOnDevice(state);
    }

    /** Recovers the odd sites from the even ones. */
    private TaskGraph finish() {
        Field<C> odd = dirac.spinors();
        return graph("finish")
                .consumeFromDevice("iterate", state)
                .transferToDevice(DataTransferMode.EVERY_EXECUTION, oddSource)
                .task(
                        "unfold",
                        dirac.toOdd::applyAndAdd,
                        new SiteTerm.Identity<C>(),
                        oddSource,
                        kappa(),
                        state.x(),
                        odd)
                .task("invert", Solver::multiply, dirac.oddInverse, odd, oddSolution)
                .transferToHost(DataTransferMode.EVERY_EXECUTION, oddSolution);
    }

    private TaskGraph graph(String name) {
        return new TaskGraph(name).transferToDevice(DataTransferMode.FIRST_EXECUTION, dirac.constants());
    }

    private TaskGraph schur(
            TaskGraph graph, String name, Hopping<C> toOdd, Hopping<C> toEven, Field<C> in, Field<C> out) {
        Field<C> odd = dirac.spinors();
        C a = dirac.precision.real(-dirac.theory.kappa() * dirac.theory.kappa());
        return graph.task(name + "Odd", toOdd::apply, dirac.oddInverse, in, odd)
                .task(name + "Even", toEven::applyAndAdd, dirac.evenTerm, in, a, odd, out);
    }

    private C kappa() {
        return dirac.precision.real(dirac.theory.kappa());
    }

    private static <C extends Complex<C>> void multiply(SiteTerm<C> term, Field<C> in, Field<C> out) {
        for (@Parallel int i = 0; i < in.sites(); i++) {
            out.setSpinor(i, term.times(in.spinor(i), i));
        }
    }

    /** A float serves both precisions: an inexact step slows convergence a little, but keeps the residual true. */
    private static <C extends Complex<C>> void normSquared(Field<C> field, @Reduce FloatArray sum) {
        sum.set(0, 0);
        for (@Parallel int i = 0; i < field.sites(); i++) {
            sum.set(0, sum.get(0) + field.spinor(i).normSquared());
        }
    }
}
