package dev.updraft.fuzz;

import dev.updraft.fuzz.Operand.Contents;
import dev.updraft.fuzz.Program.Transfers;
import java.util.List;

/**
 * Batches of {@code n} items of {@code m} elements, as numerical code has them: transforms, recurrences, correlations,
 * short arrays, searches, and formulas that several items share.
 */
final class ItemKernels {
    private final Choices choices;
    private final int work;
    private final Element element;
    private final String type;
    private int length;
    /** About how often an item passes over its elements. */
    private int passes = 2;

    ItemKernels(Choices choices, int work) {
        this.choices = choices;
        this.work = work;
        element = choices.among(List.of(Element.FLOAT, Element.DOUBLE, Element.INT));
        type = element.keyword();
    }

    Program program() {
        String item = switch (choices.below(9)) {
            case 0 -> transform();
            case 1 -> recurrences();
            case 2 -> correlation();
            case 3 -> shortArrays();
            case 4 -> search();
            case 5 -> descent();
            case 6 -> bestOfSums();
            case 7 -> triangle();
            default -> formulas();
        };
        int items = Math.clamp(work / (length * passes), 2, choices.among(List.of(33, 64, 100, 5000, 40_000)));
        List<Operand> operands = List.of(
                new Operand("in", element, true, false, Contents.TAME).needs(s -> (s.n() + 1) * (2 * s.m() + 2)),
                new Operand("w", element, true, false, Contents.TAME).needs(s -> 2 * s.m() + 2),
                new Operand("small", Element.INT, true, false, Contents.SMALL).needs(s -> s.n() + s.m()),
                new Operand("out", element, true, false, Contents.TAME).needs(s -> s.n() * 2 * s.m()));
        return new Program(
                choices.tree(),
                operands,
                List.of("for (@Parallel int b = 0; b < n; b++) {\n" + item.replace("T", type) + "}\n"),
                "",
                List.of(new Sizes(items, length, 2 + choices.below(15))),
                new Program.Loops(false, Transfers.ONCE));
    }

    private static String loop(String head, String body) {
        return "for (int " + head + ") {\n" + body + "}\n";
    }

    /** The element of an item's part of {@code array}, which is a row or a column. */
    private String place(String array) {
        return array + choices.among("[b * 2 * m + @]", "[b * 2 * m + @]", "[(@) * n + b]");
    }

    private static String at(String place, String index) {
        return place.replace("@", index);
    }

    private String transform() {
        length = choices.among(List.of(128, 256, 512, 1024));
        passes = 10;
        boolean isOwn = choices.rarely(2);
        String result = place("out");
        String x = isOwn ? "x[@]" : result;
        String reversed = "Integer.reverse(i) >>> Integer.numberOfLeadingZeros(m) + 1";
        String source = choices.among("i", "i", "(" + reversed + ")", "(i ^ 5)");
        var code = new StringBuilder(isOwn ? "T[] x = new T[m], y = new T[m];\n" : "");
        code.append(loop("i = 0; i < m; i++", at(x, "i") + " = in[b * 2 * m + " + source + "];\n"));
        if (choices.rarely(3)) {
            String swap = "T t = %1$s;\n%1$s = %2$s;\n%2$s = t;\n".formatted(at(x, "i"), at(x, "j"));
            String ordered = "if (i < j) {\n" + swap + "}\n";
            String carry = "int bit = m >> 1;\nfor (; (j & bit) != 0; bit >>= 1) {\nj ^= bit;\n}\nj ^= bit;\n";
            String borrow = "int k = m / 2;\nwhile (k <= j) {\nj -= k;\nk /= 2;\n}\nj += k;\n";
            code.append(choices.among(
                    loop("i = 0; i < m; i++", "int j = " + reversed + ";\n" + ordered),
                    loop("i = 1, j = 0; i < m; i++", carry + ordered),
                    loop("i = 0, j = 0; i < m - 1; i++", ordered + borrow)));
        }
        String levels = choices.among("h = 1; h < m; h *= 2", "h = m / 2; h > 0; h /= 2", "h = 2; h < m / 2; h *= 2");
        String factor = choices.among("", " * w[k * (m / (2 * h))]", " * w[h + k]");
        String butterfly = "T u = %s, v = %s" + factor + ";\n%s = u + v;\n%s = u - v;\n";
        String inPlace = butterfly.formatted(at(x, "i"), at(x, "i + h"), at(x, "i"), at(x, "i + h"));
        String pairs = "t = 0; t < m / 2; t++";
        String level = switch (choices.below(isOwn ? 3 : 2)) {
            case 0 -> loop(pairs, "int k = t % h, i = 2 * (t - k) + k;\n" + inPlace);
            case 1 -> {
                String turned = inPlace.replace("u + v", "u + v * root") + "root = root * w[h] / 2 + 1;\n";
                String body = "int i = s + k;\n" + choices.among(inPlace, turned);
                yield loop("s = 0; s < m; s += 2 * h", "T root = 1;\n" + loop("k = 0; k < h; k++", body));
            }
            default ->
                loop(
                                pairs,
                                "int k = t % h, i = 2 * (t - k) + k;\n"
                                        + butterfly.formatted("x[t]", "x[t + m / 2]", "y[i]", "y[i + h]"))
                        + "T[] held = x;\nx = y;\ny = held;\n";
        };
        String last = choices.among(at(x, "i"), at(x, "i") + " / m", at(x, "i") + " * w[i]");
        return code + loop(levels, level) + loop("i = 0; i < m; i++", at(result, "i") + " = " + last + ";\n");
    }

    /** A pass forwards and one backwards, as a tridiagonal solver or a recursive filter makes. */
    private String recurrences() {
        length = choices.among(List.of(33, 40, 64, 75, 128));
        String source = place("in");
        String result = place("out");
        String kept = choices.among("x[@]", result, result.replace("@", "m + @"));
        String first = choices.among("1", "2", "1 + small[b]");
        String term = choices.among(at(source, "k"), at(source, "k") + " - " + at(source, "k - 1"), "w[k] * b");
        String forwards = choices.among(
                at(kept, "k") + " = " + at(kept, "k - 1") + " / 2 + " + term + ";\n",
                "s = s / 2 + " + term + ";\n" + at(kept, "k") + " = s;\n",
                "s = s / 2 + " + term + ";\n" + at(kept, "k") + " += s;\n",
                "s += " + term + ";\nif (s > 1) {\n" + at(kept, "k") + " = s;\ns = 0;\n}\n");
        String backwards = at(result, "k") + " = " + at(kept, "k") + " - " + at(result, "k + 1") + " / 4;\n";
        return "T[] x = new T[m];\nT s = 1;\n"
                + choices.among("", at(kept, "0") + " = " + at(source, "0") + ";\n")
                + loop("k = " + first + "; k < m; k++", forwards)
                + at(result, "m - 1") + " = s;\n"
                + loop("k = m - 2; k >= 0; k--", backwards);
    }

    private String correlation() {
        length = choices.among(List.of(40, 64, 100, 260));
        passes = 8;
        String frame = choices.among("x[@]", "in[b * m + @]");
        String term = choices.among(
                loop("i = lag; i < m; i++", "r[lag] += " + at(frame, "i") + " * " + at(frame, "i - lag") + ";\n"),
                loop("i = 0; i < m - lag; i++", "r[lag] += " + at(frame, "i") + " * " + at(frame, "i + lag") + ";\n"),
                loop("i = 0; i < m - p; i++", "r[lag] += w[i] * " + at(frame, "i + lag") + ";\n"));
        return "T[] x = new T[m], r = new T[p];\n"
                + loop(
                        choices.among("i = 0; i < m; i++", "i = 1; i < m; i++", "i = 0; i < m - 3; i++"),
                        "x[i] = w[i] * (in[b * m + i + 1] - in[b * m + i]);\n")
                + loop("lag = 0; lag < p; lag++", term)
                + loop("k = 1; k < p; k++", "out[b * p + k] = r[k] - r[k - 1] / 2;\n");
    }

    /** Rows that fit in registers, under loops whose limits move. One limit can make an index too large. */
    private String shortArrays() {
        length = choices.among(List.of(17, 24, 33, 41));
        passes = length;
        String last = choices.among("i + 1", "m - 1", "m - 1 - i", "m - 1 - small[b]", "m - 7 + small[b + i]");
        String step = choices.among(
                loop("k = " + last + "; k > 0; k--", "x[k] = x[k] / 2 + x[k - 1] * q;\n"),
                loop("k = 0; k < " + last + "; k++", "x[k] = Math.max(x[k] - q, x[k + 1] / 2);\n"),
                loop("k = 1; k <= " + last + "; k++", "T up = x[k];\nx[k] = Math.min(s, x[k - 1]) + q;\ns = up;\n"),
                loop("k = i / 2; k < " + last + "; k++", "x[k + 1] += q;\nif (x[k] > 3) {\nbreak;\n}\n"));
        return "T[] x = new T[m];\nT s = 1;\n"
                + choices.among("x[0] = 1;\n", "x[small[b]] = 1;\n", loop("k = 0; k < m; k++", "x[k] = k;\n"))
                + loop("i = 0; i < m - 1; i++", "T q = in[b * m + i];\n" + step + "x[0] -= q;\n")
                + choices.among(
                        loop("k = 0; k < m; k++", "out[k * n + b] = x[k];\n"), "out[b] = s + x[m - 1 - small[b]];\n");
    }

    private String search() {
        length = choices.among(List.of(5, 40, 64, 300));
        String row = place("in");
        String key = choices.among(row, "Math.abs(" + row + ")", "(int) " + row + " + small[@]");
        String test = at(key, "i") + choices.among(" < ", " > ", " <= ") + at(key, "best");
        return "int best = " + choices.among("0", "m - 1", "small[b] % m") + ";\n"
                + loop(
                        choices.among("i = 1; i < m; i++", "i = small[b]; i < m; i++"),
                        "if (" + test + ") {\nbest = i;\n}\n")
                + "out[b] = best + " + at(row, "best") + ";\n";
    }

    /** Rounds of an ordered sum with costly terms, and of an update by that sum. */
    private String descent() {
        length = choices.among(List.of(40, 128, 150, 300));
        passes = 8;
        String term = "T e = (T) Math.sqrt(Math.abs(x[i] * in[b * m + i] / 3.0 + " + choices.among("i", "x[small[i]]")
                + "));\n";
        String use = choices.among(
                "s = s / 2 + e;\n",
                "y[small[i]] += e;\n",
                "y[small[i] + i % 5] = Math.max(y[small[i] + i % 5], e);\n",
                "if (Math.abs(e - 1) > Math.abs(s)) {\ns = e - 1;\nat = i;\n}\n",
                "y[i] = e;\ns += y[i] / 64;\n",
                "if (e > s) {\ns = e;\nat = i;\n}\n",
                "if (small[i] > 2 && (int) e - 2 < s) {\ns = (int) e - 2;\nat = i;\n}\n",
                loop(
                        "k = 0; k < 8; k++",
                        "if (e * x[i / 8 * 8 % (m - 8) + k] < s) {\ns = e * x[i / 8 * 8 % (m - 8) + k];\nat = k;\n}\n"),
                loop("k = 0; k < m; k++", "y[k] = Math.max(y[k], e - w[k]);\n"));
        return "T[] x = new T[m], y = new T[m];\n"
                + loop(
                        "t = 0; t < 3; t++",
                        "T s = 0;\nint at = 1;\n"
                                + loop(choices.among("i = 0; i < m; i++", "i = small[b]; i < m - t; i++"), term + use)
                                + loop("k = 0; k < m; k++", "x[k] += (s + y[k] + w[k] + at) / 8;\n"))
                + loop("k = 0; k < m; k++", "out[b * m + k] = x[k];\n");
    }

    /** Sums whose terms have costly factors that not all of the loops change. */
    private String formulas() {
        length = choices.among(List.of(40, 100, 300));
        passes = 8;
        String operand = choices.among("w[i]", "w[small[i]] * k", "in[b * m + i]", "w[i + k - 1]", "w[k] * b");
        String factor = "Math.sqrt(Math.abs(" + operand + " / (3.0 + " + choices.among("i", "k", "w[i] * w[i]") + ")))";
        String term = "s += (T) (in[b * m + i + k] * " + factor + ");\n";
        return loop(
                "k = 0; k < p; k++",
                "T s = 0;\n"
                        + loop(
                                choices.among("i = 1; i < m; i++", "i = k + 1; i < m; i++"),
                                choices.among(term, "if (in[b + i] > 0) {\n" + term + "}\n"))
                        + "out[b * p + k] = s;\n");
    }

    /** A short search, each of whose candidates takes a long sum. */
    private String bestOfSums() {
        length = choices.among(List.of(64, 300, 700));
        passes = 8;
        String term = choices.among("(long) " + at(place("in"), "i") + " ^ k", "small[i] * (k - 3)");
        String keep = "if (sum " + choices.among(">", ">=") + " most) {\nmost = sum;\nbest = k;\n}\n";
        return "long most = -1;\nint best = 0;\n"
                + loop(
                        "k = 0; k < p; k++",
                        "long sum = 0;\n" + loop("i = 0; i < m; i++", "sum += " + term + ";\n") + keep)
                + "out[b] = best + (T) most;\n";
    }

    /** A table of the item's own that is too long for registers, and whose loops are too short to share. */
    private String triangle() {
        length = 12;
        passes = 24;
        String fill =
                loop("j = 0; j < 12" + choices.among("", " - i") + "; j++", "t[i * 12 + j] = in[b + j] + w[i];\n");
        String column = "T s = 0;\n" + loop("i = 0; i < 12 - j; i++", "s += t[i * 12 + j];\n") + "g[j] = s;\n";
        return "T[] t = new T[144], g = new T[12];\nT r = 0;\n"
                + loop("i = 0; i < 12; i++", fill)
                + loop("j = 0; j < 12; j++", column)
                + loop("i = 0; i < 12; i++", loop("j = i; j < 12; j++", "r = r / 2 + g[j] * t[j * 12 + i];\n"))
                + "out[b] = r;\n";
    }
}
