package dev.updraft.fuzz;

import dev.updraft.fuzz.Operand.Contents;
import dev.updraft.fuzz.Program.Transfers;
import java.util.List;

/**
 * Loops whose iterations may or may not meet, whatever their annotation says: wrapped, masked and loaded indices,
 * updates by index, cursors, running totals, and reductions whose limits move. All must give the result of Java's order.
 */
final class ConflictKernels {
    /** The loops run up to {@code n} and the inner ones up to {@code m}. Indices are wrapped into this many elements. */
    private static final String SPACE = "(4 * n + 64)";

    private final Choices choices;
    private final Operand small;
    private final Operand rising;
    private final Operand values;
    private final Operand first;
    private final Operand second;
    private final Operand sums;
    private boolean isNested;

    ConflictKernels(Choices choices) {
        this.choices = choices;
        small = operand("small", Element.INT, false, Contents.SMALL);
        rising = operand("rising", Element.INT, false, Contents.OFFSETS);
        values = operand("values", choices.among(List.of(Element.values())), false, Contents.WILD);
        first = operand("a", choices.among(List.of(Element.values())), false, Contents.TAME);
        second = choices.rarely(8) ? first.alias("b") : operand("b", Element.INT, false, Contents.SMALL);
        // Sums of small whole numbers are exact in any order.
        Element summed = choices.among(List.of(Element.FLOAT, Element.DOUBLE, Element.INT, Element.LONG));
        sums = new Operand("sums", summed, true, true, Contents.SMALL).needs(_ -> 16);
    }

    private Operand operand(String name, Element element, boolean reduces, Contents contents) {
        return new Operand(name, element, !choices.rarely(4), reduces, contents).needs(sizes -> 4 * sizes.n() + 64);
    }

    Program program() {
        String task = choices.part("loop", this::loop) + (choices.rarely(4) ? choices.part("loop", this::loop) : "");
        List<Integer> lengths = List.of(7, 64, 300, 1000, 3000, 20_000);
        List<Sizes> runs = List.of(
                new Sizes(choices.among(lengths), 1 + choices.below(20), choices.below(5)),
                new Sizes(choices.among(lengths), 1 + choices.below(20), choices.below(5)));
        return new Program(
                choices.tree(),
                List.of(small, rising, values, sums, second, first),
                List.of(task),
                "",
                runs,
                new Program.Loops(true, Transfers.ONCE));
    }

    private String loop() {
        String mark = choices.rarely(4) ? "" : "@Parallel ";
        String start = choices.among("0", "1", "t", "t * p", "n - 1 - t * m");
        String end = choices.among("n", "n", "n - t", "Math.min(n, 5 * t + m)", "n / 2");
        String body = choices.part("statement", this::statement) + choices.part("statement", this::statement);
        String total = "int total = p;\n";
        String steps = choices.among("int t = 1; t < 2; t++", "int t = 0; t < 3; t++", "int t = 1; t < 16; t *= 2");
        return "for (%s) {\n%sfor (%sint i = Math.max(0, %s); i < %s; i++) {\n%s}\n%s}\n"
                .formatted(steps, total, mark, start, end, body, second.set("t", second.get("t") + " + total"));
    }

    private String statement() {
        Operand array = choices.rarely(4) ? second : first;
        return switch (choices.below(isNested ? 10 : 12)) {
            case 0 -> "";
            case 1 -> array.set(index(), term());
            case 2, 3 -> update(array, index());
            case 4 -> array.set(index(), array.get(index()) + " + " + term());
            case 5 -> "if (" + test() + ") {\n" + choices.part("statement", this::statement) + "}\n";
            case 6 -> swap(array, index(), index());
            case 7 -> reduction();
            case 8 ->
                choices.among(
                        "if (" + test() + ") {\n" + array.set("total++", term()) + "}\n",
                        "total += " + small.get("i") + ";\n" + array.set("i", "total"),
                        "total = " + test() + " ? i : Math.max(total, " + small.get("i") + ");\n"
                                + array.set("i", "total"));
            case 9 -> {
                String at = index();
                yield "if (%s == p) {\n%s}\n"
                        .formatted(second.get(at), second.set(at, choices.among("p + 1", "t", "i")));
            }
            default -> inner();
        };
    }

    private String inner() {
        String range = choices.among(
                "j = 0; j < m",
                "j = " + rising.get("i") + "; j < " + rising.get("i + 1"),
                "j = 0; j < " + small.get("i"),
                "j = i % m; j < m");
        isNested = true;
        String body = choices.part("statement", this::statement);
        isNested = false;
        return "for (" + choices.among("", "@Parallel ") + "int " + range + "; j++) {\n" + body + "}\n";
    }

    private String update(Operand array, String at) {
        String old = array.get(at);
        String term = "(" + array.element.keyword() + ") " + term();
        return choices.among(
                array.set(at, old + " + " + term),
                array.set(at, "Math.max(" + old + ", " + term + ")"),
                "if (" + term + choices.among(" > ", " <= ") + old + ") {\n" + array.set(at, term) + "}\n",
                array.set(at, old + " * 3 - " + term),
                "if (" + old + " < 90) {\n" + array.set(at, old + " + 1") + "}\n",
                array.set(at, "Math.min(" + old + ", " + array.get("t") + " + " + small.get("i") + " - p)"));
    }

    private static String swap(Operand array, String one, String other) {
        return "if (%s < %s) {\nvar held = %s;\n%s%s}\n"
                .formatted(one, other, array.get(one), array.set(one, array.get(other)), array.set(other, "held"));
    }

    private String reduction() {
        String at = choices.among("0", "t", small.get("i"), "i % 16", isNested ? "j & 15" : "p");
        return sums.set(at, sums.get(at) + " + (" + small.get("i") + " & 3) - 1");
    }

    private String index() {
        String inner = isNested ? choices.among("j", "i * m + j", "i + j", "j * n + i") : "i";
        String index = choices.among(
                inner,
                inner,
                "i + p",
                "2 * i + (t & 1)",
                "p * i + 1",
                "(i + 2) / 3",
                "i ^ t",
                "n - 1 - i",
                "i / Math.max(1, t) * 2 * t + i % Math.max(1, t)",
                "i * 7 % n",
                "Math.round(i * 0.9f)",
                "t",
                small.get("i"),
                "i + " + small.get("i") + " / 7",
                "4 * i + (" + small.get("i") + " & 3)",
                rising.get("i"),
                rising.get("i") + " / 2 + i",
                "(int) " + second.get("i"));
        // Now and then an index is left to run past the end.
        boolean mayExceed = index.contains("j") || index.contains("p *") || index.contains("(int)");
        return mayExceed && !choices.rarely(12) ? "Math.floorMod(" + index + ", " + SPACE + ")" : "(" + index + ")";
    }

    private String term() {
        return choices.among("i", "t", "p", values.get("i"), small.get("i"), isNested ? "j" : "0.1f");
    }

    private String test() {
        return choices.among(
                "i % 2 == 0", small.get("i") + " == p", small.get("i") + " > 2", "i % 97 == 50", "i != t", "i < m");
    }
}
