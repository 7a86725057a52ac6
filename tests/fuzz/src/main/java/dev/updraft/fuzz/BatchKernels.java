package dev.updraft.fuzz;

import dev.updraft.fuzz.Operand.Contents;
import dev.updraft.fuzz.Program.Transfers;
import java.util.List;

/** Batches of {@code n} items, each with sequential loops around parallel ones, and tables of {@code p} rows of {@code m}. */
final class BatchKernels {
    private static final List<Integer> EXTENTS = List.of(17, 32, 33, 48, 64, 70, 100, 131, 260, 300);

    private final Choices choices;
    private final int work;
    private final String type;
    private final Operand input;
    private final Operand output;
    private final Operand small = new Operand("small", Element.INT, true, false, Contents.SMALL);
    private final Operand table;
    /** Expressions for the element at {@code @} of the two arrays of {@code m + 2} elements that an item works on. */
    private List<String> rows = List.of();

    private int names;

    BatchKernels(Choices choices, int work) {
        this.choices = choices;
        this.work = work;
        Element element = choices.among(List.of(Element.INT, Element.FLOAT, Element.DOUBLE, Element.LONG));
        type = element.keyword();
        input = new Operand("in", element, true, false, Contents.TAME).needs(s -> s.n() * (s.m() + 2));
        output = new Operand("out", element, true, false, Contents.TAME).needs(s -> s.n() * 2 * (s.m() + 2));
        table = new Operand("table", element, true, false, Contents.TAME).needs(s -> s.n() * (s.p() + 2) * (s.m() + 2));
        small.needs(s -> s.n() * (s.p() + 2));
    }

    Program program() {
        List<Integer> extents = EXTENTS.stream()
                .filter(size -> size * 17 <= Math.max(work, 17 * 17))
                .toList();
        int columns = choices.among(extents);
        int steps = choices.among(extents.stream()
                .filter(size -> size == 17 || size * columns <= work)
                .toList());
        boolean alone = choices.rarely(4);
        int items = alone ? 1 : Math.clamp(work / (columns * steps), 2, choices.among(List.of(3, 40, 700)));
        var item = new StringBuilder(arrays()).append("%s s = 1;\nint where = 0;\n".formatted(type));
        for (int parts = 1 + choices.below(3); parts > 0; parts--) {
            item.append(choices.part("part", this::part));
        }
        item.append("for (int j = 0; j < m + 2; j++) {\nin[b * (m + 2) + j] = %s + %s + s + where;\n}\n"
                .formatted(at(0, "j"), at(1, "j")));
        String task = (alone ? "int b = 0;\n{\n" : "for (@Parallel int b = 0; b < n; b++) {\n") + item + "}\n";
        return new Program(
                choices.tree(),
                List.of(input, output, small, table),
                List.of(task),
                "",
                List.of(new Sizes(items, columns, steps)),
                new Program.Loops(false, Transfers.ONCE));
    }

    private String arrays() {
        String place = choices.among("own", "out[(2 * b + #) * (m + 2) + @]", "out[(2 * (@) + #) * n + b]");
        if (!place.equals("own")) {
            rows = List.of(place.replace("#", "0"), place.replace("#", "1"));
            return "";
        }
        rows = List.of("x[@]", "y[@]");
        return "%1$s[] x = new %1$s[m + 2], y = new %1$s[m + 2];\n".formatted(type)
                + "for (int j = 0; j < m + 2; j++) {\nx[j] = in[b * (m + 2) + j];\n}\n";
    }

    private String at(int row, String index) {
        return rows.get(row).replace("@", index);
    }

    private String part() {
        var body = new StringBuilder();
        if (choices.rarely(2)) {
            return "for (int i = 1; i <= p; i++) {\n" + sweeps() + swap() + "}\n";
        }
        for (int phases = 1 + choices.below(3); phases > 0; phases--) {
            body.append(choices.part("phase", this::phase));
        }
        String end = choices.among("", "", "if (s > 50 && i > 3) {\nbreak;\n}\n");
        String limit = choices.among("p", "p - small[b]", "1");
        return "for (int i = 1; i <= %s; i++) {\n%s%s%s}\n".formatted(limit, body, end, swap());
    }

    private String swap() {
        boolean swaps = rows.getFirst().startsWith("x") && choices.rarely(3);
        return swaps ? "var held%1$d = x;\nx = y;\ny = held%1$d;\n".formatted(names++) : "";
    }

    private String phase() {
        int to = choices.below(2);
        String read = at(1 - to, choices.among("j", "j - 1", "j + 1", "m + 1 - j", "(j * 5 + i) % m"));
        String fresh = choices.among("in[b * (m + 2) + j]", "s / 4", "table[(b * (p + 2) + i) * (m + 2) + j]", "i");
        String each = "for (int j = %s; j <= m; j++) {\n".formatted(choices.among("1", "1 + i % 7"));
        String own = at(to, "j");
        return switch (choices.below(7)) {
            case 0 -> each + own + " = " + read + " / 2 + " + fresh + ";\n}\n";
            case 1 -> each + "if (" + read + " > " + fresh + ") {\n" + own + " -= " + read + " / 2;\n}\n}\n";
            case 2 ->
                "s = 0;\n" + each + choices.among("s = Math.max(s, " + read + ");", "s += " + read + " / 64;")
                        + "\n}\n";
            case 3 -> at(to, "i % m") + " = " + at(1 - to, "3") + " - s;\ns = " + at(to, "2") + ";\n";
            case 4 -> each + own + " = (" + own + " + " + at(to, "j + 1") + ") / 2;\n}\n";
            case 5 -> each + "table[(b * (p + 2) + i) * (m + 2) + j] += " + read + ";\n}\n";
            default ->
                "for (int w%1$d = small[b * (p + 2) + i], j = m; j >= w%1$d; j--) {\n%2$s = Math.max(%2$s, %3$s + 1);\n}\n"
                        .formatted(names, own, at(to, "j - w" + names++));
        };
    }

    /** One row of a table, whose cells depend on the one to their left. */
    private String sweeps() {
        boolean whole = choices.rarely(3);
        int to = choices.below(2);
        int from = choices.below(2);
        String row = "table[(b * (p + 2) + i#) * (m + 2) + @]";
        String own = whole ? row.replace("#", "") : rows.get(to);
        String above = whole ? row.replace("#", choices.among(" - 1", " - 1", " + 1")) : rows.get(from);
        String start = choices.among("", own.replace("@", "0") + " = i;\n");
        String left = choices.among(own.replace("@", "j - 1"), "carried" + names);
        String best = choices.among(
                "", "s = Math.max(s, cell);\n", "if (cell > s) {\ns = cell;\nwhere = i * m + j;\n}\n", "where++;\n");
        String sweep = """
                %1$s carried%2$d = %3$s;
                %4$sfor (int j = 1; j <= %5$s; j++) {
                %1$s up = %6$s;
                %1$s cell = Math.max(%7$s - 1, up) / 2 + (small[b * (p + 2) + i] == j %% 8 ? in[b * (m + 2) + j] : 0);
                carried%2$d = %8$s;
                %9$s = cell;
                %10$s}
                """.formatted(
                        type,
                        names++,
                        choices.among("i", above.replace("@", "0")),
                        start,
                        choices.among("m", "m", "m - i / 2"),
                        above.replace("@", choices.among("j", "j - 1", "j + 1")),
                        left,
                        choices.among("up", "cell"),
                        own.replace("@", "j"),
                        best);
        String copy = "for (int j = 0; j <= m; j++) {\n%s = %s;\n}\n".formatted(at(1 - to, "j"), at(to, "j"));
        return sweep + choices.among("", "", copy, "table[b * (p + 2) * (m + 2) + i % m] = " + at(to, "m") + ";\n");
    }
}
