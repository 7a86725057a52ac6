package dev.updraft.fuzz;

import dev.updraft.fuzz.Operand.Contents;
import java.util.List;

/**
 * Eliminations, substitutions and long sums, which a GPU takes in blocks. Some have an index that is a little off, so
 * that their work must not move.
 */
final class SweepKernels {
    private final Choices choices;
    private final Element element;
    private final Operand matrix;
    private final Operand vector;
    private final boolean backwards;
    private final boolean transposed;

    SweepKernels(Choices choices) {
        this.choices = choices;
        element = choices.among(List.of(Element.FLOAT, Element.DOUBLE));
        matrix = new Operand("a", element, !choices.rarely(3), false, choices.rarely(8) ? Contents.WILD : Contents.TAME)
                .needs(sizes -> sizes.n() * sizes.n());
        vector = new Operand("x", element, true, false, Contents.TAME).needs(sizes -> sizes.n() * sizes.m());
        backwards = choices.rarely(2);
        transposed = choices.rarely(2);
    }

    Program program() {
        int kind = choices.below(5);
        String body = switch (kind) {
            case 0 -> substitution();
            case 1 -> gathering();
            case 2 -> elimination();
            case 3 -> factorisation();
            default -> sums();
        };
        var sizes = new Sizes((kind == 4 ? 182 : 256) + choices.below(34), 1 + choices.below(3), 0);
        return new Program(
                choices.tree(),
                List.of(matrix, vector),
                List.of(body),
                "",
                List.of(sizes),
                new Program.Loops(false, Program.Transfers.ONCE));
    }

    private String substitution() {
        String update = subtract(vector, "i * m + c", matrix.get(cell("i", "k")), vector.get(near("k") + " * m + c"));
        String scale = vector.set("k * m + c", vector.get("k * m + c") + " * 0.5f");
        return choices.rarely(2)
                ? steps(sides(scale) + later("i", sides(update)))
                : sides(steps(scale + later("i", update)));
    }

    private String gathering() {
        String factor = matrix.get(cell("k", "h"));
        String known = vector.get(near("h") + " * m + c");
        String step = choices.rarely(2)
                ? earlier("h", subtract(vector, "k * m + c", factor, known))
                : sum(vector.get("k * m + c"), factor, known) + vector.set("k * m + c", "s");
        return choices.rarely(2) ? steps(sides(step)) : sides(steps(step));
    }

    private String elimination() {
        String factor = matrix.get(cell("i", "k"));
        boolean early = choices.rarely(2);
        String update = subtract(matrix, cell("i", "j"), early ? "f" : factor, matrix.get(cell(near("k"), "j")));
        String row = (early ? "var f = " + factor + ";\n" : matrix.set(cell("i", "k"), factor + " * 0.5f"))
                + (choices.rarely(3) ? loop("j", "0", "n", update) : later("j", update))
                + (choices.rarely(2) ? subtract(vector, "i", factor, vector.get("k")) : "");
        return steps(choices.rarely(3) ? loop("i", "0", "n", "if (i != k) {\n" + row + "}\n") : later("i", row));
    }

    private String factorisation() {
        String column = sum(matrix.get(cell("i", "k")), matrix.get(cell("i", "h")), matrix.get(cell(near("k"), "h")));
        return steps(later("i", column + matrix.set(cell("i", "k"), "s * 0.5f + " + matrix.get(cell("k", "k")))));
    }

    private String sums() {
        String term = matrix.get(cell("i", "j"));
        String step = choices.among(
                "s += %1$s * %1$s;\n",
                "s -= %1$s;\n",
                "if (%1$s > 0.5f) {\ns += %1$s;\n} else {\nt -= 1;\n}\n",
                "s = Math.fma(%1$s, %1$s, s);\nt = Math.max(t, %1$s);\n",
                "s += (int) (4 * %1$s);\ns += 0.25f;\n");
        String columns = loop("j", choices.among("0", "i"), "n", step.formatted(term));
        String sums = element.keyword() + " s = " + vector.get("c") + ", t = 0;\n" + loop("i", "0", "n", columns);
        return sides(sums + vector.set("c", "s + t"));
    }

    /** The counter itself, or now and then an index that is in bounds but ties the steps to their order. */
    private String near(String counter) {
        return choices.rarely(5)
                ? choices.among("(n - 1 - %s)", "(%s / 2)", "(n / 2)").formatted(counter)
                : counter;
    }

    private String cell(String row, String column) {
        return transposed ? column + " * n + " + row : row + " * n + " + column;
    }

    /** The factor keeps the numbers finite. */
    private static String subtract(Operand array, String index, String a, String b) {
        return array.set(index, array.get(index) + " - " + a + " * " + b + " * 0.01f");
    }

    private String sum(String first, String a, String b) {
        return "var s = " + first + ";\n" + earlier("h", "s -= " + a + " * " + b + " * 0.01f;\n");
    }

    private String steps(String body) {
        return backwards ? "for (int k = n - 1; k >= 0; k--) {\n" + body + "}\n" : loop("k", "0", "n", body);
    }

    private String earlier(String counter, String body) {
        return backwards
                ? "for (int %1$s = n - 1; %1$s > k; %1$s--) {\n%2$s}\n".formatted(counter, body)
                : loop(counter, "0", "k", body);
    }

    private String later(String counter, String body) {
        return backwards ? loop(counter, "0", "k", body) : loop(counter, "k + 1", "n", body);
    }

    private static String sides(String body) {
        return "for (@Parallel int c = 0; c < m; c++) {\n" + body + "}\n";
    }

    private static String loop(String counter, String start, String end, String body) {
        return "for (int %1$s = %2$s; %1$s < %3$s; %1$s++) {\n%4$s}\n".formatted(counter, start, end, body);
    }
}
