package dev.updraft.examples.lattice;

import java.util.function.Function;
import java.util.function.ObjIntConsumer;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;

/** A theory's operator in the form that devices run: packed fields, split by parity. */
final class Dirac<C extends Complex<C>> {
    static final int EVEN = 0;
    static final int ODD = 1;

    final Theory theory;
    final Precision<C> precision;
    final Hopping<C> toEven;
    final Hopping<C> toOdd;
    final SiteTerm<C> evenTerm;
    final SiteTerm<C> oddTerm;
    final SiteTerm<C> oddInverse;

    Dirac(Theory theory, Precision<C> precision) {
        this.theory = theory;
        this.precision = precision;
        Field<C> evenLinks = links(EVEN);
        Field<C> oddLinks = links(ODD);
        toEven = new Hopping<>(theory.lattice(), EVEN, evenLinks, oddLinks, 1);
        toOdd = new Hopping<>(theory.lattice(), ODD, oddLinks, evenLinks, 1);
        evenTerm = term(EVEN, theory::siteTerm);
        oddTerm = term(ODD, theory::siteTerm);
        oddInverse = term(ODD, site -> theory.siteTerm(site).inverse());
    }

    /** M psi, or its adjoint, computed on the device. */
    Wave apply(Wave psi, boolean dagger) throws TornadoExecutionPlanException {
        Field<C> even = pack(psi, EVEN, spinors());
        Field<C> odd = pack(psi, ODD, spinors());
        Field<C> evenOut = spinors();
        Field<C> oddOut = spinors();
        C a = precision.real(-theory.kappa());
        TaskGraph graph = new TaskGraph("dirac")
                .transferToDevice(DataTransferMode.FIRST_EXECUTION, constants())
                .transferToDevice(DataTransferMode.FIRST_EXECUTION, even, odd)
                .task("even", (dagger ? toEven.dagger() : toEven)::applyAndAdd, evenTerm, even, a, odd, evenOut)
                .task("odd", (dagger ? toOdd.dagger() : toOdd)::applyAndAdd, oddTerm, odd, a, even, oddOut)
                .transferToHost(DataTransferMode.EVERY_EXECUTION, evenOut, oddOut);
        try (TornadoExecutionPlan plan = new TornadoExecutionPlan(graph.snapshot())) {
            plan.execute();
        }
        return unpack(evenOut, oddOut);
    }

    /** What a graph that applies the operator uploads once. */
    Object[] constants() {
        return new Object[] {toEven, evenTerm, oddTerm, oddInverse};
    }

    Field<C> spinors() {
        return precision.spinors(theory.lattice());
    }

    Field<C> pack(Wave wave, int parity, Field<C> field) {
        forEachSite(parity, (site, index) -> {
            Matrix column = wave.at(site);
            for (int component = 0; component < Field.SPINOR_COMPONENTS; component++) {
                field.set(component, index, precision.of(column.at(component, 0)));
            }
        });
        return field;
    }

    /** A view of two fields, not a copy. */
    Wave unpack(Field<C> even, Field<C> odd) {
        return site -> new Matrix(
                Field.SPINOR_COMPONENTS,
                1,
                (component, col) -> (site.parity() == EVEN ? even : odd)
                        .get(component, theory.lattice().index(site))
                        .widened());
    }

    private Field<C> links(int parity) {
        Field<C> links = precision.field(theory.lattice(), Field.LINK_COMPONENTS);
        forEachSite(parity, (site, index) -> {
            int component = 0;
            for (Axis axis : Axis.values()) {
                Matrix link = theory.gauge().link(site, axis);
                for (int entry = 0; entry < 6; entry++) {
                    links.set(component++, index, precision.of(link.at(entry / 3, entry % 3)));
                }
            }
        });
        return links;
    }

    private SiteTerm<C> term(int parity, Function<Site, Matrix> matrices) {
        if (theory.clover() == 0) {
            return new SiteTerm.Identity<>();
        }
        Field<C> blocks = precision.field(theory.lattice(), SiteTerm.Clover.COMPONENTS);
        forEachSite(parity, (site, index) -> {
            Matrix matrix = matrices.apply(site);
            for (int row = 0; row < Field.SPINOR_COMPONENTS; row++) {
                for (int col = row - row % 6; col <= row; col++) {
                    blocks.set(
                            SiteTerm.Clover.component(row / 6, row % 6, col % 6),
                            index,
                            precision.of(matrix.at(row, col)));
                }
            }
        });
        return new SiteTerm.Clover<>(blocks);
    }

    private void forEachSite(int parity, ObjIntConsumer<Site> action) {
        Lattice lattice = theory.lattice();
        IntStream.range(0, lattice.sites())
                .parallel()
                .forEach(index -> action.accept(lattice.site(parity, index), index));
    }
}
