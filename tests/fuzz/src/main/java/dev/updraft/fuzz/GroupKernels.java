package dev.updraft.fuzz;

import dev.updraft.fuzz.Operand.Contents;
import java.util.List;

/**
 * Kernels with a {@code KernelContext}: local arrays, barriers and atomic histograms.
 *
 * <p>A kernel is a sequence of phases with barriers between them. Its reference runs each phase as a loop.
 */
final class GroupKernels {
    private final Choices choices;
    private final Expressions expressions;
    private final int size;
    private final Element number;
    private final Operand in;
    private final StringBuilder kernel = new StringBuilder();
    private final StringBuilder reference = new StringBuilder();
    /** The local array that the last phase filled, if any. */
    private String filled = "";

    GroupKernels(Choices choices) {
        this.choices = choices;
        expressions = new Expressions(choices, this::leaf, _ -> "");
        size = choices.among(List.of(1, 4, 16, 24, 32, 64, 128));
        number = choices.among(List.of(Element.INT, Element.FLOAT, Element.LONG, Element.DOUBLE));
        in = new Operand("in", number, choices.rarely(4), false, Contents.TAME).needs(sizes -> sizes.n() * size);
    }

    Program program() {
        var out = new Operand("out", number, choices.rarely(4), false, Contents.TAME).needs(Sizes::m);
        int binCount = choices.among(List.of(1, 8, 256, 4096));
        var bins = new Operand(
                        "bins",
                        choices.among(List.of(Element.INT, Element.INT, Element.LONG, Element.FLOAT)),
                        false,
                        false,
                        Contents.SMALL)
                .needs(_ -> binCount);
        String type = number.keyword();
        String allocate = "context.allocate" + number.arrayType(false).replace("Array", "LocalArray");
        kernel.append("int me = context.localIdx, group = context.groupIdx, id = context.globalIdx;\n");
        kernel.append("%s[] x = %s(%d), y = %s(%d);\n".formatted(type, allocate, size, allocate, size));
        reference.append("for (int group = 0; group < n; group++) {\n%s[] x = new %s[%d], y = new %s[%d];\n"
                .formatted(type, type, size, type, size));
        for (int k = 0; k < 3; k++) {
            choices.part("phase", this::maybePhase);
        }
        String store = "if (id < m) " + out.set("id", expressions.of(type, 2));
        String bin = expressions.fill("(#int & " + (binCount - 1) + ")", 1);
        String amount = choices.rarely(3) ? expressions.fill("(#int & 3)", 1) : "1";
        boolean counts = choices.rarely(2);
        kernel.append(store)
                .append(counts ? "if (id < m) context.atomicAdd(bins, " + bin + ", " + amount + ");\n" : "");
        reference
                .append(eachThread(
                        store + (counts ? "if (id < m) " + bins.set(bin, bins.get(bin) + " + " + amount) : "")))
                .append("}\n");
        int groups = choices.among(List.of(1, 2, 7, 40));
        var sizes = new Sizes(groups, Math.max(1, groups * size - choices.below(4)), choices.below(4));
        return new Program(
                choices.tree(),
                List.of(in, out, bins),
                List.of(kernel.toString()),
                "",
                List.of(sizes),
                new Program.Groups(size, reference.toString()));
    }

    private boolean maybePhase() {
        int kind = choices.below(6);
        if (kind < 2) {
            return false;
        }
        if (kind < 4 || filled.isEmpty()) {
            String target = filled.equals("x") ? "y" : "x";
            phase(target + "[me] = " + expressions.of(number.keyword(), 2) + ";\n");
            filled = target;
        } else if (kind == 4) {
            both("for (int half = " + size / 2 + "; half > 0; half /= 2) {\n");
            phase("if (me < half) F[me] += F[me + half];\n".replace("F", filled));
            both("}\n");
        } else {
            String other = filled.equals("x") ? "y" : "x";
            both("for (int round = 0; round < " + choices.among("p", "2", "(group & 3)") + "; round++) {\n");
            phase(other + "[me] = " + expressions.of(number.keyword(), 1) + " + round;\n");
            phase(filled + "[me] = " + other + "[" + (size - 1) + " - me];\n");
            both("}\n");
        }
        return true;
    }

    private void both(String code) {
        kernel.append(code);
        reference.append(code);
    }

    private void phase(String code) {
        kernel.append(code).append("context.localBarrier();\n");
        reference.append(eachThread(code));
    }

    private String eachThread(String code) {
        return "for (int me = 0, id = group * " + size + "; me < " + size + "; me++, id++) {\n" + code + "}\n";
    }

    private String leaf(String type) {
        String neighbour = filled + choices.among("[me]", "[(me + 1) % " + size + "]", "[0]", "[me / 2]");
        String value = filled.isEmpty() || choices.rarely(3)
                ? choices.among(in.get("id"), in.get("id"), "me", "id", "group", "p")
                : neighbour;
        return type.equals("boolean") ? "(" + value + " > 1)" : "((" + type + ") " + value + ")";
    }
}
