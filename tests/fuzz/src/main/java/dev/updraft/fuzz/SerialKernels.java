package dev.updraft.fuzz;

import dev.updraft.fuzz.Operand.Contents;
import java.util.List;

/**
 * Long loops with no annotation whose iterations do depend on each other: scanners, filters, tables kept by key, searches
 * for the best, loops over pairs, scatters and merges. The compiler takes them apart, and must keep the result of their
 * order.
 */
final class SerialKernels {
    /** Longer than the shortest loop that is taken apart. */
    private static final int LONG = 16_500;

    private final Choices choices;
    private final Operand codes;
    private final Operand values;
    private final Operand table;
    private final Operand marks;
    private final Operand output;
    private final Operand results;
    private final StringBuilder before = new StringBuilder();
    private final StringBuilder after = new StringBuilder();
    private int variables;

    SerialKernels(Choices choices) {
        this.choices = choices;
        Element real = choices.among(List.of(Element.FLOAT, Element.DOUBLE));
        codes = array("c", choices.among(List.of(Element.INT, Element.BYTE)), Contents.SMALL);
        values = array("x", real, choices.rarely(4) ? Contents.WILD : Contents.TAME);
        table = array("t", real, Contents.TAME);
        marks = array("k", Element.INT, Contents.SMALL);
        output = array("y", real, Contents.TAME);
        results = new Operand("r", Element.DOUBLE, true, false, Contents.TAME).needs(sizes -> 16);
        if (choices.rarely(8)) {
            choices.among(List.of(codes, values, marks, output)).shorten();
        }
    }

    private Operand array(String name, Element element, Contents contents) {
        return new Operand(name, element, !choices.rarely(4), false, contents).needs(Sizes::n);
    }

    Program program() {
        String loop = switch (choices.below(16)) {
            case 3 -> pairs();
            case 4 -> intervals();
            case 5 -> trials();
            case 6, 7 -> scatter();
            case 8 -> overlaps();
            case 9 -> distance();
            case 10 -> walk();
            case 11 -> pieces();
            case 12 -> choices.rarely(2) ? contest() : untilTotal();
            case 13, 14 -> edges();
            case 15 -> levels();
            default -> pass();
        };
        return new Program(
                choices.tree(),
                List.of(codes, values, table, marks, output, results),
                List.of(before + loop + after),
                "",
                List.of(new Sizes(LONG + choices.below(600), 120 + choices.below(8), 0)),
                new Program.Loops(false, Program.Transfers.ONCE));
    }

    private String pass() {
        var body = new StringBuilder("int c0 = " + codes.get("i") + ";\nvar v = " + values.get("i") + ";\n");
        for (int count = 1 + choices.below(3); count > 0; count--) {
            body.append(choices.part("step", () -> choices.rarely(4) ? byKey() : step()));
        }
        return "for (int i = 4; i < n; i++) {\n" + body + "}\n";
    }

    /** Updates a state, and perhaps shows it. */
    private String step() {
        boolean isReal = choices.rarely(3);
        String state = variable(isReal ? values.element.keyword() : "int", choices.among("0", "1", "-3"));
        String update = isReal
                ? choices.among(
                        "%1$s = %1$s * 0.75f + v;\n",
                        "%1$s = %1$s * 0.9999f + v;\n",
                        "%1$s = Math.max(0, %1$s + v - 0.5f);\n",
                        "%1$s = Math.max(%1$s, v);\n",
                        "if (c0 == 3) {\n%1$s = v;\n}\n",
                        "if (v > %1$s) {\n%1$s = v;\n" + results.set("15", "i") + "}\n")
                : choices.among(
                        "%1$s = c0 > 1 ? %1$s + 1 : 0;\n",
                        "%1$s = %1$s * 31 + c0;\n",
                        "%1$s = %1$s * 1664525 + 1013904223;\n",
                        "%1$s = (%1$s << 3 | c0) & 0xfff;\n",
                        "%1$s = Math.max(0, %1$s + c0 - 4);\n",
                        "if (c0 == 2) {\n%1$s = %1$s == 0 ? 1 : 0;\n}\n",
                        "%1$s = " + codes.get("Math.abs(%1$s) * 8 + c0") + ";\n",
                        "%1$s = c0;\n",
                        "%1$s = (%1$s + c0 * 9) / 10;\n",
                        "%1$s ^= c0;\n");
        String use = switch (choices.below(8)) {
            case 0 -> "";
            case 7 ->
                "if (" + state + " > 1) {\n" + codes.set(variable("int", choices.among("0", "4", "5")) + "++", "c0 / 2")
                        + "}\n";
            case 1 -> output.set("i", state);
            case 2 -> "%1$s = Math.max(%1$s, (int) %2$s);\n".formatted(variable("int", "0"), state);
            case 3 -> "if (%2$s > 0 && c0 != 1) {\n%1$s++;\n}\n".formatted(variable("int", "0"), state);
            case 4 -> "if (" + state + " > 0) {\n" + marks.set(variable("int", "0") + "++", "i") + "}\n";
            case 5 -> output.set("i", output.get("i") + " + " + state);
            default -> output.set("i", "v + 0.5f * " + output.get("i - 1") + " - 0.25f * " + output.get(older()));
        };
        return choices.rarely(3) ? use + update.formatted(state) : update.formatted(state) + use;
    }

    private String older() {
        return "i - " + (1 + choices.below(4));
    }

    /** Works on the elements at an index that the data gives. */
    private String byKey() {
        String key = "(" + choices.among("c0 * 8 + i % 8", "c0 * i % 1000", "c0 * 2400", "c0") + ")";
        String held = table.get(key);
        String work = switch (choices.below(6)) {
            case 4 -> output.set("i", marks.get("c0 + i % 3")) + marks.set(key, marks.get(key) + " + 1");
            case 5 ->
                "if (" + held + " < 2) {\n" + table.set(key, "2 + v") + output.set(variable("int", "0") + "++", "v")
                        + "}\n";
            case 0 -> "if (v < " + held + ") {\n" + table.set(key, "v") + marks.set(key, "i") + "}\n";
            case 1 -> table.set(key, held + " * 0.5f + v") + output.set("i", held);
            case 2 -> output.set(marks.get(key), "v") + marks.set(key, marks.get(key) + " + 1");
            default -> "if (" + marks.get(key) + " < 5) {\n" + table.set(key, "v") + "}\n" + marks.set(key, "c0");
        };
        return choices.rarely(3) ? "if (c0 != 5) {\n" + work + "}\n" : work;
    }

    /** Changes the table at an index in a way that shows the order of the changes. */
    private String update(String index, String term) {
        String old = table.get(index);
        return table.set(index, choices.among(old + " + " + term, old + " * 0.5f - " + term, term));
    }

    /** Updates rows, windows or the entries of sparse rows, at places that the data gives. */
    private String scatter() {
        String width = choices.among("8", "12", "m / 9");
        String row = "for (int j = %s; j < %s; j++) {\n".formatted(choices.among("0", "2"), width);
        String term = choices.among(values.get("i + j"), values.get("i") + " * j", output.get("i * 3 + j"));
        String start = choices.among("c0", "(c0 * 9 + i % 5)", "(c0 - 1)") + " * (" + width + ")";
        String work = switch (choices.below(4)) {
            case 0 -> row + update(start + choices.among(" + j", " + j + 5"), term) + "}\n";
            case 1 -> row + update(start + " + j", term) + update("i % 7 * (" + width + ") + j", term) + "}\n";
            case 2 ->
                "for (int j = Math.max(0, c0 * 5 - 3); j < Math.min(33, c0 * 5 + 4); j++) {\n" + update("j", term)
                        + "}\n";
            default ->
                "for (int j = %1$s + c0; j < %1$s + 6 + %2$s; j++) {\n%3$s}\n"
                        .formatted(
                                choices.among("i * 4", "i"),
                                marks.get("i"),
                                update(codes.get("j"), choices.among(values.get("i"), values.get("j"))));
        };
        String also = choices.rarely(3) ? output.set("i * 3 + 1", values.get("i")) : "";
        String body = choices.rarely(3) ? "if (c0 != 0) {\n" + work + "}\n" : work;
        return "for (int i = 0; i < n / 5; i++) {\nint c0 = " + codes.get("i") + ";\n" + also + body + "}\n";
    }

    /** Reads and writes the same arrays at several places that the data gives, as a pass over a graph's edges does. */
    private String edges() {
        String places = choices.among("n / 4", "n / 4", "n", "(n + 2)");
        var body = new StringBuilder("int c0 = " + codes.get("i") + ";\n");
        body.append("int u = ((c0 + i * 16) * 40503 >>> 5) % (" + places + ");\n");
        body.append(
                "int v = " + choices.among("((c0 * 7 + i) * 69069 >>> 7) % (" + places + ")", "i", "u / 2") + ";\n");
        for (int count = 1 + choices.below(2); count > 0; count--) {
            String work = choices.part("edge", this::edge);
            body.append(choices.among(
                            "%s", "%s", "if (c0 != 2) {\n%s}\n", "if (" + marks.get("u") + " == 1) {\ncontinue;\n}\n%s")
                    .formatted(work));
        }
        String pass =
                "for (int %s) {\n%s}\n".formatted(choices.among("i = 0; i < n; i++", "i = n - 1; i > 3; i--"), body);
        return choices.rarely(3) ? "for (int pass = 0; pass < 2; pass++) {\n" + pass + "}\n" : pass;
    }

    private String edge() {
        String from = table.get("u");
        String to = table.get("v");
        return switch (choices.below(5)) {
            case 0 -> {
                String note = variable("int", choices.among("0", "1")) + choices.among(" = 1", " = 0", "++") + ";\n";
                yield "if (%s + 0.1f < %s) {\n%s%s%s}\n"
                        .formatted(from, to, table.set("v", from + " + 0.1f"), marks.set("v", "c0"), note);
            }
            case 1 -> "{\nvar held = " + from + ";\n" + table.set("u", to) + table.set("v", "held * 0.5f") + "}\n";
            case 2 -> output.set("i", values.get("i") + " + " + output.get("u") + " * 0.5f - " + output.get("v"));
            case 3 ->
                "for (int j = 0; j < 4; j++) {\n"
                        + table.set("u * 4 + j", table.get("v * 4 + j") + " * 0.5f + " + values.get("i")) + "}\n";
            default ->
                "for (int j = i; j < Math.min(n, i + c0); j++) {\n"
                        + marks.set(
                                "v", "(" + marks.get("v") + " * 3 + " + marks.get(codes.get("j") + " + u") + ") & 7")
                        + "}\n";
        };
    }

    /** Updates windows that overlap, or the neighbours of each element. */
    private String overlaps() {
        String term = values.get("i + j");
        String work = choices.rarely(2)
                ? update(choices.among("i + j", "i * 7 + j", "i + j * 3", "i * 2 - j + 200", "400 - i + j"), term)
                : update("i * m + j", term)
                        + update("i * m + j" + choices.among(" + 1", " - 1", " + m", " - m + 1", " + 9"), term);
        String body = choices.rarely(3) ? "if (" + codes.get("j") + " > 1) {\n" + work + "}\n" : work;
        return "for (int i = 1; i < 129; i++) {\nfor (int j = %s; j++) {\n%s}\n}\n"
                .formatted(choices.among("0; j < 129", "1; j < m - 1", "0; j < m"), body);
    }

    /** Reads the array that it writes, at a distance that may come from the data. */
    private String distance() {
        String order = choices.among("i = 400; i < n - 400; i++", "i = n - 401; i >= 400; i--");
        String other =
                output.get(choices.among("i - d", "i + d")) + (choices.rarely(3) ? " + " + output.get("i + 40") : "");
        return "int d = %s;\nfor (int %s) {\n%s}\n"
                .formatted(
                        choices.among("m", codes.get("1") + " * 50", "100 - " + codes.get("2") + " * 30"),
                        order,
                        output.set("i", output.get("i") + " * 0.5f + " + other));
    }

    /** Moves cursors along arrays, which are mostly sorted. */
    private String walk() {
        String rise = "for (int i = 0, a = 0, b = 0; i < n; i++) {\na += %s;\nb += %s;\n%s%s}\n"
                .formatted(codes.get("i"), marks.get("i"), marks.set("i", "a"), table.set("i", "b"));
        String first = variable("int", choices.among("0", "3"));
        String second = variable("int", "0");
        String u = marks.get(first);
        String v = table.get(second);
        String loop = switch (choices.below(3)) {
            case 0 ->
                "while (%1$s < n / 2 && %2$s < n / 2) {\nif (%3$s <= %4$s) {\n%5$s%1$s++;\n} else {\n%2$s++;\n}\n}\n"
                        .formatted(first, second, u, v, output.set(variable("int", "0") + "++", u));
            case 1 ->
                ("while (%1$s < n && %2$s < n - 9) {\nif (%3$s < %4$s) {\n%1$s++;\n} else if (%3$s > %4$s) {\n%2$s++;\n}"
                                + " else {\n%5$s%1$s++;\n%2$s++;\n}\n}\n")
                        .formatted(first, second, u, v, output.set(first, second));
            default ->
                "for (int i = 0; i < n; i++) {\nwhile (%s%s < %s) {\n%s++;\n}\n%s}\n"
                        .formatted(
                                choices.among("", first + " < n - 1 && "),
                                u,
                                table.get("i") + " - 90",
                                first,
                                output.set("i", first));
        };
        return (choices.rarely(5) ? "" : rise) + loop;
    }

    /** Takes an array piece by piece, and looks along it for the end of each. */
    private String pieces() {
        String start = variable("int", choices.among("0", "2"));
        String sum = variable(values.element.keyword(), "0");
        String skip = "while (%1$s < n && %2$s == 0) {\n%1$s++;\n}\nif (%1$s == n) {\nbreak;\n}\n"
                .formatted(start, codes.get(start));
        String same = choices.among(codes.get("j") + " / 4 == " + codes.get(start) + " / 4", codes.get("j") + " != 0");
        String search = "%s = 0;\nint j = %s + 1;\nwhile (%s%s) {\n%s += %s;\nj++;\n}\n"
                .formatted(sum, start, choices.among("j < n && ", "j < n && ", ""), same, sum, values.get("j"));
        String use = choices.rarely(2) ? output.set(variable("int", "0") + "++", sum) : marks.set(start, "j");
        return "while (%s < n) {\n%s%s%s%s = j%s;\n}\n"
                .formatted(start, choices.rarely(2) ? skip : "", search, use, start, choices.among("", " + 1"));
    }

    /** Searches a small graph breadth first, with a queue or with two frontiers. */
    private String levels() {
        String free = choices.among("depth[w] < 0", "depth[w] == -1", "depth[w] < 0 && " + codes.get("w") + " != 1");
        String visits = """
                for (int j = 0; j < %s; j++) {
                int w = (%s * 37 + u * 5 + j) %% 400;
                if (%s) {
                depth[w] = %s;
                %snext[end++] = w;
                }
                }
                """.formatted(
                        choices.among("4", codes.get("u") + " + 1"),
                        codes.get("u * 8 + j"),
                        free,
                        choices.among("depth[u] + 1", "u", "1"),
                        choices.rarely(2) ? table.set("w", values.get("u")) : "");
        String search = choices.rarely(2)
                ? "int[] next = now;\nint head = 0, end = 1;\nwhile (head < end) {\nint u = now[head++];\n" + visits
                        + "}\n"
                : "int[] next = new int[n];\nfor (int size = 1; size > 0; ) {\nint end = 0;\n"
                        + "for (int i = 0; i < size; i++) {\nint u = now[i];\n" + visits + "}\n"
                        + "System.arraycopy(next, 0, now, 0, end);\nsize = end;\n}\n";
        return "int[] now = new int[n], depth = new int[400];\njava.util.Arrays.fill(depth, -1);\ndepth[0] = "
                + choices.among("0", "0", "-1") + ";\n" + search + "for (int i = 0; i < 400; i++) {\n"
                + marks.set("i", "depth[i] * 400 + now[i]") + "}\n";
    }

    /** Keeps the best iteration by a comparison that may be no order. */
    private String contest() {
        String best = variable("int", choices.among("-1", "0"));
        String wins = choices.among(
                "Double.compare(%1$s, %2$s) > 0",
                "%3$s > %4$s || %3$s == %4$s && %1$s <= %2$s", "(%3$s - %4$s & 7) == 1");
        return "for (int i = 0; i < n; i++) {\nif (%s < 0 || %s) {\n%s = i;\n}\n%s}\n"
                .formatted(
                        best,
                        wins.formatted(values.get("i"), values.get(best), codes.get("i"), codes.get(best)),
                        best,
                        choices.rarely(3) ? marks.set("i", best) : "");
    }

    /** Ends where a running total passes a limit. */
    private String untilTotal() {
        boolean isReal = choices.rarely(2);
        String total = variable(isReal ? values.element.keyword() : "long", "0");
        String add = total + " += " + (isReal ? values : codes).get("i") + ";\n";
        String leave = "if (%s > %s) {\n%sbreak;\n}\n"
                .formatted(total, choices.among("-1", "m", "n", "n * 99"), results.set("15", "i"));
        return "for (int i = 0; i < n; i++) {\n" + (choices.rarely(2) ? add + leave : leave + add) + "}\n";
    }

    private String pairs() {
        String limits = choices.among("i + 1; j < m", "0; j < i", "i; j < m");
        String work = choices.rarely(2)
                ? best("d", results.set("14", "i") + results.set("15", "j"))
                : output.set("i", output.get("i") + " + d") + output.set("j", output.get("j") + " - d * 0.5f");
        return "for (int i = 0; i < m + 70; i++) {\nfor (int j = %s; j++) {\nvar d = %s * %s;\n%s}\n}\n"
                .formatted(limits, values.get("i"), values.get("j"), work);
    }

    /** Scores candidates, each with a loop and perhaps an array of its own, and keeps the best. */
    private String trials() {
        String score = choices.rarely(2)
                ? "int[] h = new int[40];\nfor (int j = 0; j < m; j++) {\nh[%s * 5]++;\n}\nint s = h[i %% 8 * 5];\n"
                        .formatted(codes.get("i + j"))
                : "double s = 0;\nfor (int j = 0; j < m; j++) {\ns += %s;\n}\n".formatted(values.get("i + j"));
        String use = choices.rarely(3)
                ? "%1$s = %1$s * 0.5 + s;\n".formatted(variable("double", "0"))
                : best("s", choices.rarely(2) ? results.set("15", "i") : variable("int", "-1") + " = i;\n");
        return "for (int i = 0; i < 2 * m; i++) {\n" + score + use + "}\n";
    }

    private String best(String term, String note) {
        String best = variable("double", choices.among("0", "1e9"));
        String test = term + choices.among(" < ", " > ", " <= ", " >= ") + best;
        String eligible = choices.among("", "i % 3 != 0 && ", codes.get("i") + " > 2 && ");
        return "if (" + eligible + test + ") {\n" + best + " = " + term + ";\n" + note + "}\n";
    }

    /** Fills a table in which each cell is the best of the ways to split its interval. */
    private String intervals() {
        String cell = "i * m + j";
        String way = table.get("i * m + h") + " + " + table.get("(h + " + choices.among("1", "0") + ") * m + j");
        String improve = choices.rarely(2)
                ? table.set(cell, "Math.min(" + table.get(cell) + ", " + way + ")")
                : "if (" + way + " > " + table.get(cell) + ") {\n" + table.set(cell, way) + marks.set(cell, "h")
                        + "}\n";
        String splits = choices.among("h = i; h < j; h++", "h = j - 1; h >= i + " + codes.get("i") + "; h--");
        return "for (int d = 1; d < 24; d++) {\nfor (int i = 0; i + d < m; i++) {\nint j = i + d;\nfor (int %s) {\n%s}\n}\n}\n"
                .formatted(splits, improve);
    }

    /** Declares a variable before the loop, and stores it afterwards. */
    private String variable(String type, String first) {
        String name = "s" + variables;
        before.append(type + " " + name + " = " + first + ";\n");
        after.append(results.set(String.valueOf(variables++), name));
        return name;
    }
}
