package dev.updraft.fuzz;

import dev.updraft.fuzz.Operand.Contents;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;

/** Kernels in which each iteration runs random statements over a fixed set of local variables. */
final class ControlKernels {
    private static final String NUMBERS = """
            int b = a >> 3, c = 1;
            long h = l * 3;
            float g = 0.25f;
            double e = 1.5;
            boolean t = a > 4;
            """;
    private static final String OBJECTS = """
            int[] own = {a, 1, 2, 3};
            int[] other = new int[4];
            Counter counter = new Counter();
            Pair pair = new Pair(f, a);
            Shape shape = new Square(f);
            Level level = Level.LOW;
            """;
    private static final Map<String, String> VARIABLES = Map.of(
            "int", "a b c p", "long", "l h", "float", "f g", "double", "d e", "boolean", "t", "Pair", "pair", "Shape",
            "shape", "Level", "level");
    private static final Map<String, String> OBJECT_FORMS = Map.of(
            "int", """
            own[#int & 3]
            other[1]
            counter.add(#int)
            #Pair.tag()
            #Level.scale(#int)
            #Level.ordinal()
            (switch (#Level) { case LOW -> #int; case MIDDLE -> 4; case HIGH -> #int; })
            (switch (#Shape) { case Square s -> (int) s.side(); case Box(int wide, int high) -> wide - high; })
            Things.prime(#int & 7)
            Things.hash(#int, #int, #int)
            Things.gcd(#int & 63, #int & 15)
            Things.fibonacci(#int & 3)
            ((int) Things.<Integer>choose(#boolean, #int, #int))
            ((java.util.function.IntBinaryOperator) (u, v) -> u * p - v).applyAsInt(#int, #int)
            """,
            "float", "#Pair.x()\n#Shape.area()\nThings.weight(#int, #int)",
            "boolean", "(#Shape instanceof Box)\n(#Level == #Level)",
            "Pair", "new Pair(#float, #int)\n#T.plus(#T)\n(#boolean ? #T : #T)\nThings.choose(#boolean, #T, #T)",
            "Shape", "((Shape) new Square(#float))\n((Shape) new Box(#int, #int))\n(#boolean ? #T : #T)",
            "Level", "Level.HIGH\nLevel.values()[#int & 1]\n(#boolean ? #T : Level.MIDDLE)");
    private static final String EFFECTS =
            "(a++)\n(--b)\n(c += #int)\n(switch (#int & 3) { case 0, 2 -> #int; default -> #int; })\n";
    private static final String THROWING =
            "(#int / #int)\n(#int % #int)\nMath.addExact(#int, #int)\nMath.toIntExact(#long)\nThings.prime(#int)\n";

    private static final String ASSIGNMENTS = """
            a = #int;
            b += #int;
            c ^= #int;
            c = c * 31 + #int;
            b++;
            l = #long;
            h += #long;
            f = #float;
            g += #float;
            d = #double;
            e -= #double;
            t = #boolean;
            { int old = a; a = b; b = old; }
            """;
    private static final String OBJECT_ASSIGNMENTS = """
            own[#int & 3] = #int;
            own[2] += #int;
            other[#int & 3]++;
            { int[] old = own; own = other; other = old; }
            java.util.Arrays.fill(other, #int);
            System.arraycopy(own, #int & 1, other, 1, #int & 3);
            counter.total = #int;
            counter = new Counter();
            pair = #Pair;
            shape = #Shape;
            level = #Level;
            """;
    /** {@code K} is the counter, and {@code N} a number from 0 to 7. The body goes at {@code BODY}. */
    private static final String LOOPS = """
            for (int K = 0; K < N; K++) BODY
            for (int K = 0; K < 3; K++) BODY
            for (int K = N - 4; K <= N; K += 2) BODY
            for (int K = N; K >= 0; K--) BODY
            for (int K = 9; K > N; K -= 3) BODY
            for (int K = 0; K != N; K++) BODY
            for (int K = 1; K < 9; K += N + 1) BODY
            for (int K = 0; K < (a & 7); K++) BODY
            for (int K = 0; K < 5 && #boolean; K++) BODY
            for (int K = 0, Kj = N; K < Kj; K++, Kj--) BODY
            for (int K = 16; K > N; K >>= 1) BODY
            for (int K = Integer.MAX_VALUE - N; K > 0; K += 3) BODY
            for (long K = l, Ke = l + N; K < Ke; K++) BODY
            for (byte K = (byte) (120 + N); K > 0; K += 2) BODY
            for (int K : new int[] {N, #int}) BODY
            while (K++ < N) BODY
            do BODY while (++K < N);
            do BODY while (#boolean && K++ < 3);
            """;

    private final Choices choices;
    private final Expressions expressions;
    private final boolean hasObjects;
    private final List<String> counters = new ArrayList<>();
    private final List<String> jumps = new ArrayList<>();
    private boolean mayThrow;
    private boolean hasHelper;
    private String memoryForms = "";
    private String memoryAssignments = "";
    private int names;

    ControlKernels(Choices choices) {
        this.choices = choices;
        expressions = new Expressions(choices, this::variable, this::otherForms);
        hasObjects = choices.rarely(2);
        mayThrow = choices.rarely(6);
    }

    Program program() {
        String helper = choices.part("helper", () -> choices.rarely(2) ? helper() : "");
        hasHelper = !helper.isEmpty();
        List<Operand> arrays = new ArrayList<>();
        for (Element element : List.of(Element.INT, Element.LONG, Element.FLOAT, Element.DOUBLE)) {
            arrays.add(new Operand(element.keyword() + "s", element, choices.rarely(3), false, Contents.WILD)
                    .needs(Sizes::m));
        }
        var table = new Operand(
                        "table",
                        choices.among(List.of(Element.INT, Element.BYTE, Element.SHORT)),
                        choices.rarely(3),
                        false,
                        Contents.WILD)
                .needs(_ -> 8);
        var out =
                new Operand("out", Element.INT, choices.rarely(3), false, Contents.WILD).needs(sizes -> 4 * sizes.m());
        memoryForms = "((int) " + table.get("#int & 7") + ")\n" + out.get("4 * i + (#int & 3)") + "\n"
                + out.get("4 * i") + "\ni\n";
        memoryAssignments = out.set("4 * i + (#int & 3)", "#int") + out.set("4 * i", out.get("4 * i") + " + #int");
        jumps.add("continue each;");

        String loop = choices.rarely(8) ? "int i = n; i < m; i++" : "@Parallel int i = n; i < m; i++";
        var body = new StringBuilder("each: for (" + loop + ") {\n");
        List<String> inputs = List.of("a", "l", "f", "d");
        for (int k = 0; k < inputs.size(); k++) {
            body.append("%s %s = %s;\n"
                    .formatted(
                            arrays.get(k).element.keyword(),
                            inputs.get(k),
                            arrays.get(k).get("i")));
        }
        body.append(locals()).append(statements(5, 3));
        List<String> results = List.of(digest(), "l * 31 + h", "t ? f : g", "t ? e : d");
        for (int k = 0; k < results.size(); k++) {
            body.append(arrays.get(k).set("i", results.get(k)));
        }
        body.append(out.set("4 * i + 3", "Float.floatToIntBits(t ? g : f) ^ Double.hashCode(t ? d : e)"));
        arrays.addAll(List.of(table, out));
        var sizes = new Sizes(0, choices.among(List.of(1, 5, 67, 67, 67, 260)), choices.among(List.of(0, 3, -2, 100)));
        return new Program(
                choices.tree(), arrays, List.of(body + "}\n"), helper, List.of(sizes), new Program.Iterations());
    }

    private String helper() {
        String body = with(jumps, "return b;", () -> locals() + statements(3, 2));
        return "static int helper(int a, long l, float f, double d, int p) {\n" + body + "return " + digest()
                + " + (int) (l + h) + (int) (f + g);\n}\n";
    }

    private String locals() {
        return hasObjects ? NUMBERS + OBJECTS : NUMBERS;
    }

    private String digest() {
        String objects =
                " + own[0] + 3 * own[2] - other[1] + other[3] + counter.total + pair.tag() + (int) shape.area() + level.scale(5)";
        return "(a * 31 + b) * 31 + c" + (hasObjects ? objects : "");
    }

    private String variable(String type) {
        List<String> options =
                new ArrayList<>(List.of(VARIABLES.getOrDefault(type, "").split(" ", -1)));
        if (type.equals("int")) {
            counters.forEach(counter -> options.addAll(List.of(counter, counter)));
        }
        return choices.among(options);
    }

    private String otherForms(String type) {
        String objects = hasObjects ? OBJECT_FORMS.getOrDefault(type, "") : "";
        if (!type.equals("int")) {
            return objects;
        }
        String call = hasHelper ? "helper(#int, #long, #float, #double, p)\n".repeat(3) : "";
        return EFFECTS + memoryForms + objects + call + (mayThrow ? THROWING : "");
    }

    private static String with(List<String> list, String item, Supplier<String> make) {
        list.add(item);
        String made = make.get();
        list.removeLast();
        return made;
    }

    private String statements(int most, int depth) {
        var text = new StringBuilder();
        for (int k = 0; k < most; k++) {
            text.append(choices.part("statement", () -> statement(depth)));
        }
        return text.toString();
    }

    private String block(int depth) {
        return "{\n" + statements(depth > 1 ? 3 : 2, depth - 1) + "}";
    }

    private String line(String forms) {
        return expressions.fill(choices.among(forms.lines().toList()), 2) + "\n";
    }

    /** A jump is always under a test, since javac refuses unreachable statements. */
    private String statement(int depth) {
        return switch (choices.below(depth > 0 ? 18 : 9)) {
            case 0, 1 -> "";
            case 2, 3, 4, 5 -> line(ASSIGNMENTS);
            case 6, 7 -> line(memoryAssignments + (hasObjects ? OBJECT_ASSIGNMENTS : ASSIGNMENTS));
            case 8 ->
                line("if (#boolean) "
                        + (mayThrow && choices.rarely(4)
                                ? "throw new IllegalStateException(\"stop\");"
                                : choices.among(jumps)));
            case 9 -> expressions.fill("if (#boolean) ", 3) + block(depth) + "\n";
            case 10, 11 -> expressions.fill("if (#boolean) ", 3) + block(depth) + " else " + block(depth) + "\n";
            case 12, 13, 14 -> loop(depth);
            case 15 -> switchStatement(depth);
            case 16 -> tryStatement(depth);
            default -> {
                String label = "block" + names++;
                yield label + ": " + with(jumps, "break " + label + ";", () -> block(depth)) + "\n";
            }
        };
    }

    private String loop(int depth) {
        int name = names++;
        String form = choices.among(LOOPS.lines().toList());
        String head = "int n" + name + " = " + expressions.fill("#int & 7", 1)
                + (form.startsWith("for") ? "" : ", k" + name + " = 0");
        String loop = expressions.fill(form.replace("K", "k" + name).replace("N", "n" + name), 1);
        jumps.addAll(List.of("break loop" + name + ";", "continue loop" + name + ";"));
        String body = with(counters, "((int) k" + name + ")", () -> block(depth));
        jumps.subList(jumps.size() - 2, jumps.size()).clear();
        return head + ";\nloop" + name + ": " + loop.replace("BODY", body) + "\n";
    }

    private String switchStatement(int depth) {
        var text = new StringBuilder(expressions.fill("switch (#int % 5) {\n", 1));
        for (String label : choices.among(
                        "case 0,default", "case 0,case 1,case 2,case 3", "case -1,default,case 2,case 4000")
                .split(",", -1)) {
            text.append(label)
                    .append(": ")
                    .append(block(Math.min(depth, 1)))
                    .append(choices.among("\n", " break;\n", " break;\n"));
        }
        return text + "}\n";
    }

    private String tryStatement(int depth) {
        boolean outside = mayThrow;
        String caught = choices.among(
                "RuntimeException", "RuntimeException", "ArithmeticException | IndexOutOfBoundsException");
        mayThrow |= caught.equals("RuntimeException");
        String body = block(depth);
        mayThrow = outside;
        String handler = " catch (" + caught + " _) " + block(1);
        return "try " + body + handler + (choices.rarely(3) ? " finally " + block(1) : "") + "\n";
    }
}
