package dev.updraft.examples.lattice;

import static dev.updraft.examples.lattice.Matrix.I;
import static dev.updraft.examples.lattice.Matrix.ONE;
import static dev.updraft.examples.lattice.Matrix.ZERO;

import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * The Wilson-clover operator M = A - kappa D as textbooks write it, with explicit gamma matrices and whole links.
 *
 * @param clover the Sheikholeslami-Wohlert coefficient; 0 leaves the clover term out
 */
record Theory(Lattice lattice, Gauge gauge, double kappa, double clover) {
    private static final Matrix PAULI_X = Matrix.square(ZERO, ONE, ONE, ZERO);
    private static final Matrix PAULI_Y = Matrix.square(ZERO, I.conjugate(), I, ZERO);
    private static final Matrix PAULI_Z = Matrix.square(ONE, ZERO, ZERO, ONE.times(-1));

    static Matrix gamma(Axis axis) {
        return switch (axis) {
            case X -> PAULI_Y.tensor(PAULI_X).times(-1);
            case Y -> PAULI_Y.tensor(PAULI_Y).times(-1);
            case Z -> PAULI_Y.tensor(PAULI_Z).times(-1);
            case T -> PAULI_X.tensor(Matrix.identity(2));
        };
    }

    List<Site> sites() {
        return IntStream.range(0, 2 * lattice.sites())
                .mapToObj(i -> lattice.site(i % 2, i / 2))
                .toList();
    }

    Theory with(Gauge other) {
        return new Theory(lattice, other, kappa, clover);
    }

    /** M psi for the sign 1, and its adjoint for -1. */
    Wave dirac(Wave psi, int sign) {
        return site -> siteTerm(site)
                .times(psi.at(site))
                .minus(hopping(psi, sign).at(site).times(kappa));
    }

    Wave hopping(Wave psi, int sign) {
        return site -> Stream.of(Axis.values())
                .map(axis -> hop(psi, site, axis, sign))
                .reduce(Matrix::plus)
                .orElseThrow();
    }

    /** A, the identity plus the clover term. */
    Matrix siteTerm(Site site) {
        Matrix sum = Matrix.identity(Field.SPINOR_COMPONENTS);
        for (Axis mu : Axis.values()) {
            for (Axis nu : Axis.values()) {
                if (clover != 0 && mu.compareTo(nu) < 0) {
                    sum = sum.minus(
                            gamma(mu).times(gamma(nu)).times(kappa * clover).tensor(fieldStrength(site, mu, nu)));
                }
            }
        }
        return sum;
    }

    private Matrix hop(Wave psi, Site site, Axis axis, int sign) {
        Site ahead = lattice.next(site, axis);
        Site behind = lattice.previous(site, axis);
        Matrix gamma = gamma(axis).times(sign);
        Matrix forward =
                Matrix.identity(4).minus(gamma).tensor(gauge.link(site, axis)).times(psi.at(ahead));
        Matrix backward = Matrix.identity(4)
                .plus(gamma)
                .tensor(gauge.link(behind, axis).adjoint())
                .times(psi.at(behind));
        return forward.times(ahead.t() < site.t() ? -1 : 1).plus(backward.times(behind.t() > site.t() ? -1 : 1));
    }

    /** From the four plaquettes around a site, which look like a clover. */
    private Matrix fieldStrength(Site site, Axis mu, Axis nu) {
        List<Step> turns = List.of(new Step(mu, true), new Step(nu, true), new Step(mu, false), new Step(nu, false));
        Matrix leaves = IntStream.range(0, 4)
                .mapToObj(first -> loop(site, turns, first))
                .reduce(Matrix::plus)
                .orElseThrow();
        return leaves.minus(leaves.adjoint()).times(1.0 / 8);
    }

    private record Step(Axis axis, boolean forward) {}

    private Matrix loop(Site start, List<Step> steps, int first) {
        Matrix product = Matrix.identity(3);
        Site site = start;
        for (int i = 0; i < steps.size(); i++) {
            Step step = steps.get((first + i) % steps.size());
            Site next = step.forward() ? lattice.next(site, step.axis()) : lattice.previous(site, step.axis());
            product = product.times(
                    step.forward()
                            ? gauge.link(site, step.axis())
                            : gauge.link(next, step.axis()).adjoint());
            site = next;
        }
        return product;
    }
}
