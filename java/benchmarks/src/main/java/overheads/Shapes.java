package overheads;

import static java.util.stream.Collectors.joining;

import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** The sources of kernels that grow in one way each. They map an {@code int[] in} to an {@code int[] out}. */
final class Shapes {
    /** Pieces are spread over methods, since a method holds at most 64 KiB of bytecode. */
    private static final int PIECES_IN_A_METHOD = 100;

    private Shapes() {}

    /** A kernel of {@code size} pieces. */
    static String growing(String shape, int size) {
        return switch (shape) {
            case "arithmetic" -> inOneLoop(size, "x = (x ^ x >>> 7) * %1$d + i; x += x << 3 ^ %1$d;");
            case "taps" -> inOneLoop(size, "x += in[i + %1$d] * %1$d;");
            case "gathers" -> inOneLoop(size, "x += in[in[i] + (x & 1) + %d];");
            case "branches" ->
                inOneLoop(size, "if (x %% 7 == %1$d %% 5) { x = x / 3 + in[i + (x & 3)]; } else { x += %1$d; }");
            case "loops" -> inOneLoop(size, "for (int k = 0; k < (x & 3); k++) { x = x * 5 + k + %d; }");
            case "objects" -> inOneLoop(size, "{ Pair p = new Pair(x, %d); x = (x > i ? p : p.swap()).mix(); }");
            case "nests" -> inTurn(size, """
                    for (@Parallel int j = 0; j < out.length; j++) { out[j] = out[j] * 3 + in[j + %1$d]; }
                    for (@Parallel int j = 0; j < out.length; j++) { in[j + 1] = out[out.length - 1 - j] & 15; }""");
            default -> throw new IllegalArgumentException("There is no shape named " + shape);
        };
    }

    /** A kernel that is past a limit. */
    static String excessive(String limit) {
        return switch (limit) {
            case "inlining" -> chain(40, k -> "return f%d(x) * f%<d(x + 1);".formatted(k + 1));
            case "calls" -> chain(600, k -> "return f%d(x) + 1;".formatted(k + 1));
            case "nesting" ->
                chain(
                        40,
                        k -> "if (x % 9 != 1) { x += 3;".repeat(30) + "x = f" + (k + 1) + "(x);"
                                + "x /= 2; }".repeat(30) + "return x;");
            case "unrolling" ->
                chain(1, _ -> "for (int k = 1; k < 1000000; k++) { x += new Pair[k].length; } return x;");
            case "private" ->
                chain(1, _ -> "int[] a = new int[1 << 26]; a[x & 0xffffff] = x; return a[x * x & 0xffffff];");
            case "launches" -> kernel("""
                    for (int step = 0; step != 3000000; step += step < 0 ? 2 : 1) {
                        for (@Parallel int i = 0; i < out.length; i++) { out[i] = out[i] * 3 + step; }
                    }""", "");
            default -> throw new IllegalArgumentException("There is no limit named " + limit);
        };
    }

    private static String inOneLoop(int size, String piece) {
        return kernel(
                "for (@Parallel int i = 0; i < out.length; i++) { int x = in[i]; %s out[i] = x; }"
                        .formatted(calls(size)),
                methods(size, piece));
    }

    private static String inTurn(int size, String piece) {
        return kernel("int x = 0, i = 0;" + calls(size), methods(size, piece));
    }

    private static String calls(int size) {
        return join(0, Math.ceilDiv(size, PIECES_IN_A_METHOD), "x = f%d(x, i, in, out);"::formatted);
    }

    private static String methods(int size, String piece) {
        return join(0, Math.ceilDiv(size, PIECES_IN_A_METHOD), method -> {
            int first = method * PIECES_IN_A_METHOD;
            String pieces = join(first, Math.min(first + PIECES_IN_A_METHOD, size), k -> piece.formatted(k + 1));
            return "static int f%d(int x, int i, int[] in, int[] out) { %s return x; }".formatted(method, pieces);
        });
    }

    private static String chain(int length, IntFunction<String> body) {
        String methods = join(0, length, k -> "static int f%d(int x) { %s }".formatted(k, body.apply(k)));
        return kernel(
                "for (@Parallel int i = 0; i < out.length; i++) { out[i] = f0(in[i]); }",
                methods + "static int f%d(int x) { return x; }".formatted(length));
    }

    private static String join(int from, int to, IntFunction<String> line) {
        return IntStream.range(from, to).mapToObj(line).collect(joining("\n"));
    }

    private static String kernel(String body, String methods) {
        return """
                import uk.ac.manchester.tornado.api.annotations.Parallel;
                public class Kernel implements java.util.function.BiConsumer<int[], int[]> {
                    record Pair(int a, int b) {
                        Pair swap() { return new Pair(b, a); }
                        int mix() { return a * 31 + b; }
                    }
                    public void accept(int[] in, int[] out) { %s }
                    %s
                }
                """.formatted(body, methods);
    }
}
