package dev.updraft.fuzz;

import dev.updraft.fuzz.Operand.Contents;
import java.util.ArrayList;
import java.util.List;

/** Kernels with votes, shuffles and sums in divergent branches and loops. Their reference uses {@link Meetings}. */
final class LaneKernels {
    private static final int MAX_DEPTH = 3;

    private final Choices choices;
    private final Expressions expressions;
    /** The counters of the loops around the statement at hand, which are also their labels. */
    private final List<String> loops = new ArrayList<>();

    private int names;

    LaneKernels(Choices choices) {
        this.choices = choices;
        expressions = new Expressions(choices, this::leaf, _ -> "");
    }

    Program program() {
        int size = choices.among(List.of(32, 8, 64, 72));
        var in = new Operand("in", Element.INT, false, false, Contents.TAME).needs(sizes -> sizes.n() * size);
        var out = new Operand("out", Element.INT, false, false, Contents.TAME).needs(sizes -> sizes.n() * size);
        String result = out.set("id", "31 * a + b + flag");
        String body = "int a = " + in.get("id") + ", b = me, flag = 0;\nthread: {\n" + block(0) + "}\n" + result;
        String kernel = "int me = context.localIdx, id = context.globalIdx;\n" + body.replaceAll("@.*?@", "context");
        String reference = """
                for (int group = 0; group < n; group++) {
                var meetings = new dev.updraft.fuzz.Meetings();
                do {
                for (int me = 0, id = group * %d; me < %d; me++, id++) {
                %s}
                } while (meetings.areUnsettled());
                }
                """.formatted(size, size, body.replaceAll("@(.*?)@", "meetings.at(me, $1)"));
        return new Program(
                choices.tree(),
                List.of(in, out),
                List.of(kernel),
                "",
                List.of(new Sizes(2, 2 * size, choices.below(4))),
                new Program.Groups(size, reference));
    }

    private String block(int depth) {
        var code = new StringBuilder();
        for (int k = 0; k < (depth == 0 ? 4 : 3); k++) {
            code.append(choices.part("statement", () -> statement(depth)));
        }
        return code.toString();
    }

    private String statement(int depth) {
        String variable = choices.among("a", "b");
        return switch (choices.below(depth < MAX_DEPTH ? 9 : 6)) {
            case 0 -> "";
            case 1 -> variable + " += " + expressions.of("int", 1) + ";\n";
            case 2 -> "flag = " + choices.among("0", "1") + ";\n";
            case 3, 4 -> variable + " = 3 * " + variable + " + " + operation() + ";\n";
            case 5 -> "if (" + test() + ") " + exit() + ";\n";
            case 6 -> "if (" + test() + ") {\n" + block(depth + 1) + "} else {\n" + block(depth + 1) + "}\n";
            default -> loop(depth);
        };
    }

    private String exit() {
        if (loops.isEmpty()) {
            return "break thread";
        }
        String loop = choices.among(loops);
        return choices.among("break " + loop, "continue " + loop, "break thread");
    }

    private String loop(int depth) {
        String counter = "t" + names++;
        String goesOn = counter + " < " + choices.among("3", "p", "(me & 3)", "(a & 3)", "3 && " + test());
        loops.add(counter);
        String body = block(depth + 1);
        loops.removeLast();
        return "%1$s: for (int %1$s = 0; %2$s; %1$s++) {\n%3$s}\n".formatted(counter, goesOn, body);
    }

    /** The receiver is left as the call's number and the loops' counters, between at signs. */
    private String operation() {
        String receiver = "@" + names++ + loops.stream().map(", "::concat).reduce("", String::concat) + "@";
        return switch (choices.below(5)) {
            case 0 -> receiver + ".subgroupBallot(" + test() + ")";
            case 1 -> "(" + receiver + ".subgroupAny(" + test() + ") ? 1 : 0)";
            case 2 -> "(" + receiver + ".subgroupAll(" + test() + ") ? 1 : 0)";
            case 3 -> receiver + ".subgroupSum(" + leaf("int") + ")";
            default -> receiver + ".subgroupShuffle(" + leaf("int") + ", " + leaf("int") + " & 31)";
        };
    }

    private String test() {
        String bits = "(" + leaf("int") + " & " + choices.among("1", "2", "6") + ")";
        return choices.among(bits + " == 0", bits + " != 0", "flag == 1", "flag != 0", "flag == 0", "a < b", "me < 20");
    }

    private String leaf(String type) {
        String value =
                choices.rarely(4) && !loops.isEmpty() ? choices.among(loops) : choices.among("a", "b", "me", "p");
        return type.equals("boolean") ? "(" + value + " > 1)" : "((" + type + ") " + value + ")";
    }
}
