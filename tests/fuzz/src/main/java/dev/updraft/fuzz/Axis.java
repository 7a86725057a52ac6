package dev.updraft.fuzz;

import java.util.List;
import java.util.function.ToIntFunction;

/**
 * One dimension of an array access.
 *
 * @param index where the access is along it
 * @param extent how far it reaches, as Java
 * @param size the same as a number
 */
record Axis(String index, String extent, ToIntFunction<Sizes> size) {
    static Axis constant(String index, int extent) {
        return new Axis(index, Integer.toString(extent), _ -> extent);
    }

    Axis at(String otherIndex) {
        return new Axis(otherIndex, extent, size);
    }

    Axis widened(String otherIndex, int factor, int padding) {
        String wider = "(" + (factor == 1 ? "" : factor + " * ") + extent + " + " + padding + ")";
        return new Axis(otherIndex, wider, sizes -> factor * size.applyAsInt(sizes) + padding);
    }

    Axis clamped(String offset) {
        return at("Math.min(Math.max(" + index + " + " + offset + ", 0), " + extent + " - 1)");
    }

    /** The row-major index along {@code axes}, for which {@code array} is made long enough. */
    static String flatten(Operand array, List<Axis> axes) {
        List<Axis> fixed = List.copyOf(axes);
        array.needs(sizes ->
                fixed.stream().mapToInt(axis -> axis.size.applyAsInt(sizes)).reduce(1, (a, b) -> a * b));
        String flat = fixed.isEmpty() ? "0" : fixed.getFirst().index;
        for (Axis axis : fixed.subList(Math.min(1, fixed.size()), fixed.size())) {
            flat = (flat.contains(" ") ? "(" + flat + ")" : flat) + " * " + axis.extent + " + " + axis.index;
        }
        return flat;
    }
}
