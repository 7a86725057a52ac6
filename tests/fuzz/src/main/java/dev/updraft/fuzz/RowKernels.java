package dev.updraft.fuzz;

import dev.updraft.fuzz.Operand.Contents;
import dev.updraft.fuzz.Program.Transfers;
import java.util.List;

/**
 * Parallel loops over rows or chunks whose inner loops have an order: they count in tables, move cursors, append, search
 * and keep the best few. Scatters may or may not meet. All must give the result of Java's order.
 */
final class RowKernels {
    /** The elements of {@code out} and of {@code table} that belong to each row. */
    private static final int ROOM = 128;

    private static final int BINS = 8;

    private final Choices choices;
    private final Operand small;
    private final Operand rising;
    private final Operand values;
    private final Operand table;
    private final Operand out;
    private final Operand results;
    private final Operand sums;

    RowKernels(Choices choices) {
        this.choices = choices;
        small = operand("small", Element.INT, Contents.SMALL).needs(RowKernels::entries);
        rising = operand("rising", Element.INT, Contents.OFFSETS).needs(sizes -> 20 * sizes.n() + 21);
        values = operand("values", anyElement(), Contents.WILD).needs(RowKernels::entries);
        table = operand("table", Element.INT, Contents.SMALL).needs(sizes -> BINS * sizes.n());
        out = operand("out", anyElement(), Contents.TAME).needs(sizes -> ROOM * sizes.n());
        results = operand("results", Element.DOUBLE, Contents.TAME).needs(Sizes::n);
        sums = new Operand("sums", Element.DOUBLE, true, true, Contents.SMALL).needs(_ -> 5000);
        if (choices.rarely(8)) {
            choices.among(List.of(table, out)).shorten();
        }
    }

    private static int entries(Sizes sizes) {
        return ROOM * sizes.n() + 100;
    }

    private Element anyElement() {
        return choices.among(List.of(Element.values()));
    }

    private Operand operand(String name, Element element, Contents contents) {
        return new Operand(name, element, !choices.rarely(4), false, contents);
    }

    Program program() {
        List<Integer> rows = List.of(1, 3, 17, 70);
        List<Integer> lengths = List.of(5, 32, 33, 64, 100);
        List<Sizes> runs = List.of(
                new Sizes(choices.among(rows), choices.among(lengths), choices.below(5)),
                new Sizes(choices.among(rows), choices.among(lengths), choices.below(5)));
        String task = choices.part("nest", this::nest) + (choices.rarely(3) ? choices.part("nest", this::nest) : "");
        return new Program(
                choices.tree(),
                List.of(small, rising, values, table, out, results, sums),
                List.of(task),
                "",
                runs,
                new Program.Loops(true, Transfers.ONCE));
    }

    private String nest() {
        String limits = choices.among(
                "int from = i * m, to = from + m;\n",
                "int from = " + rising.get("20 * i") + ", to = " + rising.get("20 * i + 20") + ";\n",
                "int from = " + rising.get("i") + ", to = " + rising.get("i + 1") + ";\n",
                "int from = i, to = i + 13 * " + small.get("i") + ";\n");
        String first = choices.part("row", this::row);
        String body = choices.rarely(3) ? "{\n" + first + "}\n{\n" + choices.part("row", this::row) + "}\n" : first;
        if (choices.rarely(5)) {
            body = "if (" + small.get("i") + " != p) {\n" + body + "}\n";
        }
        return "for (@Parallel int i = 0; i < n; i++) {\n" + limits + body + "}\n";
    }

    private String row() {
        return switch (choices.below(13)) {
            case 0 -> fold();
            case 1 -> histogram();
            case 2, 3 -> cursors();
            case 4 -> appends();
            case 5 -> search();
            case 6 -> best();
            case 7 -> lookUps();
            case 8 -> candidates();
            case 9 -> extremes();
            case 10 -> bisection();
            case 11 -> columns();
            default -> moments();
        };
    }

    private String fold() {
        String type = choices.among("float", "long", "double");
        String step = choices.among(
                "sum += (" + type + ") " + values.get("j") + ";\n",
                "sum = Math.min(sum, " + small.get(small.get("j") + " + j") + " - j);\n",
                "sum += " + table.get(small.get("j") + " * n") + " * 0.3f;\n");
        return type + " sum = i;\n" + loop(guarded(step)) + results.set("i", "sum");
    }

    private String histogram() {
        String step = choices.among("++", " += j", " |= 1 << j");
        if (choices.rarely(3)) {
            String at = cell(key());
            return loop(guarded(table.set(at, table.get(at) + " + j")));
        }
        return "int[] counts = new int[" + BINS + "];\n" + loop(guarded("counts[" + key() + "]" + step + ";\n"))
                + eachBin(table.set(cell("d"), "counts[d]"));
    }

    /** Each cursor has room for 16 elements, which a long row or a short gap makes it pass. */
    private String cursors() {
        String start = "i * " + ROOM + " + d * " + choices.among("16", "16", "3");
        if (choices.rarely(3)) {
            return "int[] next = new int[" + BINS + "];\n" + eachBin("next[d] = " + start + ";\n")
                    + loop(guarded(out.set("next[" + key() + "]++", values.get("j"))));
        }
        String cell = choices.among("i * " + BINS + " + %s", "%s * n + i");
        String at = cell.formatted(key());
        String step = "int place = " + table.get(at) + ";\n" + table.set(at, "place + " + choices.among("1", "2"))
                + out.set("place", "j");
        return eachBin(table.set(cell.formatted("d"), start)) + loop(guarded(step));
    }

    private String appends() {
        String first = "i * " + ROOM;
        String step = choices.among(
                "if (" + test() + ") {\n" + out.set(first + " + low++", values.get("j")) + "}\n",
                "if (" + test() + " && low < " + (ROOM + choices.below(2)) + ") {\n" + out.set(first + " + low++", "j")
                        + "}\n",
                "low += " + small.get("j") + ";\n" + out.set(first + " + j - from", "low"),
                "if (" + test() + ") {\n" + out.set(first + " + low++", "j") + "} else {\n"
                        + out.set(first + " + --high", "j") + "}\n",
                out.set(first + " + low", "j") + "low += " + test() + " ? 1 : 0;\n");
        return "int low = 0, high = " + ROOM + ";\n" + loop(step) + results.set("i", "low - high");
    }

    private String search() {
        String found = small.get("j") + " == p && " + small.get(choices.among("j + 1", "j * j")) + " > 4";
        String action = choices.among("", table.set(cell("0"), "j"));
        return "int at = -1;\n" + loop("if (" + found + ") {\nat = j;\n" + action + "break;\n}\n")
                + results.set("i", "at");
    }

    private String best() {
        String value = "double x = " + values.get("j") + ";\n";
        if (choices.rarely(3)) {
            return "double most = 0;\nint at = -1;\n"
                    + loop(value + "if (x " + choices.among(">", ">=") + " most) {\nmost = x;\nat = j;\n}\n")
                    + results.set("i", "most + at");
        }
        String insertion = """
                int k = 7;
                for (; k > 0 && top[k - 1] < x; k--) {
                top[k] = top[k - 1];
                }
                top[k] = x;
                """;
        String step = choices.among("if (x > top[7]) {\n%s}\n", "if (x <= top[7]) {\ncontinue;\n}\n%s");
        return "double[] top = new double[8];\n" + loop(value + step.formatted(insertion))
                + eachBin(out.set("i * " + ROOM + " + d", "top[d]"));
    }

    /** Heavy work under a test that few iterations pass, and that may look at what the loop keeps. */
    private String candidates() {
        String near = small.get("j") + " == " + small.get("i") + " && " + small.get(choices.among("j + 1", "j * j"))
                + " > p" + choices.among("", " && best < 90", " || best == j");
        String heavy = "int score = 0;\nfor (int d = 0; d < " + small.get("j + 2") + "; d++) {\n"
                + guarded("score += " + small.get("j + d") + ";\n") + "}\n";
        String action = choices.among(
                "best = Math.max(best, score);\n",
                "if (score > 9) {\nbest = j;\nbreak;\n}\n",
                table.set(cell("0"), "score"));
        return "int best = -1;\n" + loop("if (" + near + ") {\n" + heavy + action + "}\n") + results.set("i", "best");
    }

    private String bisection() {
        String key = small.get("i") + " * i";
        String early = choices.among("", "if (entry == " + key + ") {\nlow = -middle;\nbreak;\n}\n");
        String trip = "int middle = low + high >>> 1, entry = " + rising.get("middle") + ";\n" + early + "if (entry < "
                + key + ") {\nlow = middle + 1;\n} else {\nhigh = middle;\n}\n";
        String search = "while (low < high) {\n" + trip + "}\n";
        return "int low = " + choices.among("0", "i", "from") + ", high = " + choices.among("20 * n", "to") + ";\n"
                + (choices.rarely(2) ? "if (" + small.get("i") + " > p) {\n" + search + "}\n" : search)
                + results.set("i", "low");
    }

    /** Updates that have an order, at loaded columns which may lie past the end of the row. */
    private String columns() {
        String at = "i * " + choices.among("8", "16", "m") + " + " + small.get("j") + choices.among("", " + p", " * 2");
        return loop(guarded(out.set(at, out.get(at) + " * 3 + j")));
    }

    private String extremes() {
        String at = choices.among("j % n", "(j - from) % n");
        String call = choices.among("Math.min(", "Math.max(");
        return loop(guarded(results.set(at, call + results.get(at) + ", " + values.get("j") + ")")));
    }

    private String lookUps() {
        String at = "i * " + choices.among("4", "8") + " + " + small.get("j");
        return "double sum = 0;\n" + loop("sum += " + values.get(at) + ";\n") + results.set("i", "sum");
    }

    private String moments() {
        String at = choices.among("d", "2 * d + p", "600 * d + " + small.get("i"));
        return eachBin(sums.set(at, sums.get(at) + " + " + small.get("i + d") + " - 3"));
    }

    private static String loop(String body) {
        return "for (int j = from; j < to; j++) {\n" + body + "}\n";
    }

    private static String eachBin(String body) {
        return "for (int d = 0; d < " + BINS + "; d++) {\n" + body + "}\n";
    }

    private String guarded(String step) {
        return choices.rarely(3) ? "if (" + test() + ") {\n" + step + "}\n" : step;
    }

    private String cell(String bin) {
        return choices.among("i * " + BINS + " + " + bin, bin + " * n + i");
    }

    private String key() {
        return choices.among("(" + small.get("j") + " & 7)", small.get("j"), "((int) " + values.get("j") + " >>> 29)");
    }

    private String test() {
        return choices.among(small.get("j") + " > p", "j % 3 == 0", values.get("j") + " < 2");
    }
}
