package dev.updraft.examples.lattice;

import uk.ac.manchester.tornado.api.annotations.Parallel;

/**
 * The Wilson hopping term D, onto the sites of one parity from those of the other. Time is antiperiodic.
 *
 * @param links the links that leave the sites of this parity
 * @param otherLinks the links that arrive at them
 * @param sign 1 for D and -1 for its adjoint
 */
record Hopping<C extends Complex<C>>(Lattice lattice, int parity, Field<C> links, Field<C> otherLinks, float sign) {
    Hopping<C> dagger() {
        return new Hopping<>(lattice, parity, links, otherLinks, -sign);
    }

    /** out = term D psi. */
    void apply(SiteTerm<C> term, Field<C> psi, Field<C> out) {
        for (@Parallel int i = 0; i < lattice.sites(); i++) {
            out.setSpinor(i, term.times(at(i, psi), i));
        }
    }

    /** out = term x + a D psi. */
    void applyAndAdd(SiteTerm<C> term, Field<C> x, C a, Field<C> psi, Field<C> out) {
        for (@Parallel int i = 0; i < lattice.sites(); i++) {
            out.setSpinor(i, at(i, psi).times(a).plus(term.times(x.spinor(i), i)));
        }
    }

    private Spinor<C> at(int index, Field<C> psi) {
        return along(Axis.X, index, psi)
                .plus(along(Axis.Y, index, psi))
                .plus(along(Axis.Z, index, psi))
                .plus(along(Axis.T, index, psi));
    }

    private Spinor<C> along(Axis axis, int index, Field<C> psi) {
        Site site = lattice.site(parity, index);
        int ahead = lattice.index(lattice.next(site, axis));
        int behind = lattice.index(lattice.previous(site, axis));
        float aheadPhase = axis == Axis.T && site.t() == lattice.time() - 1 ? -1 : 1;
        float behindPhase = axis == Axis.T && site.t() == 0 ? -1 : 1;

        Link<C> leaving = links.link(axis, index);
        Spinor<C> forward =
                psi.spinor(ahead).projected(axis, -sign, v -> leaving.times(v).times(aheadPhase));
        Link<C> arriving = otherLinks.link(axis, behind);
        Spinor<C> backward = psi.spinor(behind)
                .projected(axis, sign, v -> arriving.adjointTimes(v).times(behindPhase));
        return forward.plus(backward);
    }
}
