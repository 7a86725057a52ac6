package dev.updraft.fuzz;

import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.stream.IntStream;

/**
 * Generated tasks and their inputs.
 *
 * @param tasks the body of each task, which sees all operands and {@code n}, {@code m} and {@code p}
 * @param helpers other members of the class
 * @param runs the sizes to run with, in turn
 */
record Program(
        Choices.Tree choices,
        List<Operand> operands,
        List<String> tasks,
        String helpers,
        List<Sizes> runs,
        Launch launch) {
    /** How the tasks run. */
    sealed interface Launch {}

    /**
     * Plain loops.
     *
     * @param dependent whether one is marked parallel although its iterations visibly depend on each other
     */
    record Loops(boolean dependent, Transfers transfers) implements Launch {}

    /** What is copied between the host and the device, and how often the plan runs. */
    enum Transfers {
        /** Everything, around one execution. */
        ONCE,
        /** Everything, around each of three. */
        EACH_TIME,
        /** Everything before the first of two executions, and only the last operand after each. */
        RESIDENT
    }

    /** One loop from {@code n} to {@code m}, whose iterations can also run alone. */
    record Iterations() implements Launch {}

    /** One task with a {@code context}, in {@code n} groups. {@code reference} does the same with plain loops. */
    record Groups(int groupSize, String reference) implements Launch {}

    String source(String className) {
        String arguments = IntStream.range(0, operands.size())
                        .mapToObj(i -> "(" + operands.get(i).type() + ") a[" + i + "], ")
                        .collect(joining())
                + "s.n(), s.m(), s.p());\n";
        var calls = new StringBuilder();
        var additions = new StringBuilder();
        String context = launch instanceof Groups ? "new KernelContext(), " : "";
        for (int i = 0; i < tasks.size(); i++) {
            calls.append(launch instanceof Groups ? "reference" : "t" + i)
                    .append('(')
                    .append(arguments);
            additions.append("graph.task(\"t%d\", %s::t%d, %s%s".formatted(i, className, i, context, arguments));
        }
        String reference = launch instanceof Groups groups ? method("reference", "", groups.reference()) : "";
        return indent("""
            import dev.updraft.fuzz.Sizes;
            import dev.updraft.fuzz.Things;
            import dev.updraft.fuzz.Things.*;
            import uk.ac.manchester.tornado.api.*;
            import uk.ac.manchester.tornado.api.annotations.*;
            import uk.ac.manchester.tornado.api.types.arrays.*;

            public class %s implements dev.updraft.fuzz.Subject {
            %s
            public void call(Object[] a, Sizes s) {
            %s}

            public void addTasks(TaskGraph graph, Object[] a, Sizes s) {
            %s}
            }
            """.formatted(className, methods() + reference, calls, additions));
    }

    /** What a person needs to see of the program. */
    String listing() {
        var text = new StringBuilder();
        for (Sizes sizes : runs) {
            text.append("// ").append(sizes);
            operands.forEach(array -> text.append(' ')
                    .append(array.owner().name)
                    .append('[')
                    .append(array.length(sizes))
                    .append(']'));
            text.append('\n');
        }
        return text
                + (launch instanceof Loops loops ? "// " + loops + "\n" : "")
                + (launch instanceof Groups groups ? "// groups of " + groups.groupSize() + "\n" : "")
                + indent(methods());
    }

    private String methods() {
        String context = launch instanceof Groups ? "KernelContext context, " : "";
        return IntStream.range(0, tasks.size())
                        .mapToObj(i -> method("t" + i, context, tasks.get(i)))
                        .collect(joining())
                + helpers;
    }

    private String method(String name, String context, String body) {
        String arrays = operands.stream()
                .map(array -> (array.reduces ? "@Reduce " : "") + array.type() + " " + array.name + ", ")
                .collect(joining());
        return "static void " + name + "(" + context + arrays + "int n, int m, int p) {\n" + body + "}\n";
    }

    private static String indent(String code) {
        var text = new StringBuilder();
        int depth = 0;
        for (String line : code.lines().toList()) {
            depth = Math.max(0, depth - (line.startsWith("}") ? 1 : 0));
            text.append("    ".repeat(depth)).append(line).append('\n');
            depth += line.endsWith("{") ? 1 : 0;
        }
        return text.toString();
    }
}
