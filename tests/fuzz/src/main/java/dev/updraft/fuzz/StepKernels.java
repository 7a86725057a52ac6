package dev.updraft.fuzz;

import dev.updraft.fuzz.Operand.Contents;
import dev.updraft.fuzz.Program.Transfers;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;

/** Sequential loops around parallel ones: stencils over time, and networks of butterflies. */
final class StepKernels {
    private static final List<Integer> EXTENTS = List.of(6, 9, 16, 33, 40, 64, 70, 129, 200, 515, 4099);
    private static final List<Integer> OFFSETS = List.of(0, 0, 0, -1, 1, -1, 1, -2, 2);
    /** The cells that a sweep over the inside leaves out at each end of an axis. */
    private static final int BORDER = 2;

    private final Choices choices;
    private final int work;
    private final List<Operand> arrays = new ArrayList<>();
    private List<Axis> axes = List.of();

    StepKernels(Choices choices, int work) {
        this.choices = choices;
        this.work = work;
        Element usual = choices.among(List.of(Element.values()));
        for (String name : List.of("a", "b", "c", "table")) {
            Element element = choices.rarely(6) ? choices.among(List.of(Element.values())) : usual;
            arrays.add(new Operand(name, element, true, false, Contents.TAME));
        }
    }

    Program program() {
        return choices.rarely(4) ? network() : stencil();
    }

    private Program program(String task, Sizes sizes) {
        return new Program(
                choices.tree(), arrays, List.of(task), "", List.of(sizes), new Program.Loops(false, Transfers.ONCE));
    }

    private Program stencil() {
        axes = List.of(new Axis("i", "n", Sizes::n), new Axis("j", "m", Sizes::m), new Axis("k", "p", Sizes::p))
                .subList(0, choices.among(List.of(2, 2, 1, 3)));
        int[] sizes = {1, 1, 1};
        int room = work;
        for (int axis = axes.size() - 1; axis >= 0; axis--) {
            int most = Math.max(EXTENTS.getFirst(), room / (int) Math.pow(12, axis));
            sizes[axis] =
                    choices.among(EXTENTS.stream().filter(size -> size <= most).toList());
            room /= sizes[axis];
        }
        var step = new StringBuilder();
        for (int nest = 0, nests = 2 + choices.below(3); nest < nests; nest++) {
            int written = nest % (2 + choices.below(2));
            step.append(choices.part("nest", () -> choices.rarely(4) ? border(written) : sweep(written)));
        }
        String task = "for (int t = 0; t < %d; t++) {\n%s}\n".formatted(choices.among(List.of(4, 7, 13, 1)), step);
        return program(task, new Sizes(sizes[0], sizes[1], sizes[2]));
    }

    private String sweep(int written) {
        Operand to = arrays.get(written);
        boolean inside = choices.rarely(2);
        String rim = choices.among(
                "Math.min(Math.max(@, 0), # - 1)", "(@ + #) % #", "Math.floorMod(@, #)", "Math.abs(@) % #");
        Supplier<String> load = () -> {
            Operand from = choices.among(arrays);
            List<Axis> place = new ArrayList<>();
            for (Axis axis : axes) {
                String index = "(" + axis.index() + " + " + choices.among(OFFSETS) + ")";
                place.add(axis.at(inside ? index : rim.replace("@", index).replace("#", axis.extent())));
            }
            return from.get(Axis.flatten(from, from == to ? axes : place));
        };
        var value = new StringBuilder(load.get());
        for (int terms = choices.below(4); terms > 0; terms--) {
            value.append(choices.among(" + ", " - ", " / 4 + ", " - t + ")).append(load.get());
        }
        String store = to.set(Axis.flatten(to, axes), value.toString());
        if (choices.rarely(4)) {
            store = "if (%s) {\n%s}\n"
                    .formatted(choices.among(load.get() + " > 0", "(i + t) % 2 == 0", "i != 3"), store);
        }
        return nest(axes, inside ? BORDER : 0, store);
    }

    /** Gives one face of the grid the values of a layer near it, or near the opposite face. */
    private String border(int written) {
        Operand array = arrays.get(written);
        Axis across = choices.among(axes);
        String last = across.extent() + " - ";
        List<String> places = new ArrayList<>();
        for (String layer : List.of(choices.among("0", last + 1), choices.among("1", "2", last + 2))) {
            List<Axis> place = axes.stream()
                    .map(axis -> axis.equals(across) ? axis.at("(" + layer + ")") : axis)
                    .toList();
            places.add(Axis.flatten(array, place));
        }
        List<Axis> along = axes.stream().filter(axis -> !axis.equals(across)).toList();
        return nest(along, 0, array.set(places.getFirst(), "-" + array.get(places.getLast())));
    }

    private static String nest(List<Axis> axes, int border, String body) {
        String nest = body;
        for (Axis axis : axes.reversed()) {
            nest = "for (@Parallel int %1$s = %2$d; %1$s < %3$s - %2$d; %1$s++) {\n%4$s}\n"
                    .formatted(axis.index(), border, axis.extent(), nest);
        }
        return nest;
    }

    private Program network() {
        arrays.forEach(array -> array.needs(Sizes::n));
        String pairs = choices.among(
                "for (@Parallel int i = 0; i < n; i++) {\nint j = i ^ h;\nif (i < j) {\n",
                "for (@Parallel int i = 0; i < n; i++) {\nint j = i ^ (2 * h - 1);\nif (j > i) {\n",
                "for (@Parallel int i = 0; i < n; i++) {\nint j = i + h;\nif ((i & h) == 0) {\n",
                "for (@Parallel int k = 0; k < n / 2; k++) {\nint i = k / h * 2 * h + k % h, j = i | h;\n{\n",
                "for (@Parallel int k = 0; k < n; k += 2 * h) {\nfor (int i = k; i < k + h; i++) {\nint j = i + h;\n");
        var body = new StringBuilder();
        for (Operand array : arrays.subList(0, 1 + choices.below(2))) {
            String weight = choices.among("1", "table[i % h]", "table[j]", "(i & 37)");
            String stores = array.set("i", "y + x / 2") + array.set("j", "x - y * " + weight);
            String test = choices.among("true", "x > y", "x > y == ((i & 64) == 0)");
            body.append("{\nvar x = %s;\nvar y = %s;\nif (%s) {\n%s}\n}\n"
                    .formatted(array.get("i"), array.get("j"), test, stores));
        }
        String levels = choices.among(
                "for (int h = 1; h < n; h *= 2) {\n",
                "for (int h = n / 2; h > 0; h >>= 1) {\n",
                "for (int s = 0; s < p; s++) {\nint h = 1 << s;\n",
                "for (int run = 2; run <= n; run *= 8) for (int h = run / 2; h > 0; h /= 2) {\n");
        int bits = Math.min(8 + choices.below(8), Math.getExponent(work));
        return program(levels + pairs + body + "}\n}\n}\n", new Sizes(1 << bits, 1, bits));
    }
}
