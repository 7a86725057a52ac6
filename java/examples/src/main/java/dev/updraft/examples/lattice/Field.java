package dev.updraft.examples.lattice;

/** Some complex numbers at each site of one parity. A component's sites are adjacent, so that threads read together. */
record Field<C extends Complex<C>>(ComplexArray<C> numbers, int sites) {
    static final int SPINOR_COMPONENTS = 12;
    static final int LINK_COMPONENTS = 4 * 6;

    C get(int component, int site) {
        return numbers.get(component * sites + site);
    }

    void set(int component, int site, C value) {
        numbers.set(component * sites + site, value);
    }

    Link<C> link(Axis axis, int site) {
        return Link.rebuilt(colour(2 * axis.index, site), colour(2 * axis.index + 1, site));
    }

    Spinor<C> spinor(int site) {
        return new Spinor<>(new Weyl<>(colour(0, site), colour(1, site)), new Weyl<>(colour(2, site), colour(3, site)));
    }

    void setSpinor(int site, Spinor<C> value) {
        setColour(0, site, value.upper().up());
        setColour(1, site, value.upper().down());
        setColour(2, site, value.lower().up());
        setColour(3, site, value.lower().down());
    }

    private Colour<C> colour(int slot, int site) {
        return Colour.of(c -> get(3 * slot + c, site));
    }

    private void setColour(int slot, int site, Colour<C> value) {
        set(3 * slot, site, value.red());
        set(3 * slot + 1, site, value.green());
        set(3 * slot + 2, site, value.blue());
    }
}
