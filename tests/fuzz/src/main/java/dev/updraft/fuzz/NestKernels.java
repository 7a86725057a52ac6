package dev.updraft.fuzz;

import dev.updraft.fuzz.Operand.Contents;
import dev.updraft.fuzz.Program.Transfers;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/**
 * Affine loop nests, as the scheduler meets them: maps, stencils, transposes, products, row passes, recurrences,
 * gathers, histograms and reductions. Each of up to three stages writes its own array, and may read those of the stages before.
 */
final class NestKernels {
    private static final List<Integer> EXTENTS =
            List.of(1, 2, 3, 4, 7, 8, 16, 17, 31, 32, 33, 48, 64, 65, 100, 128, 130, 256, 257, 515, 1024, 4099, 70001);
    private static final List<Element> NUMBERS =
            List.of(Element.INT, Element.FLOAT, Element.FLOAT, Element.FLOAT, Element.DOUBLE, Element.LONG);

    private final Choices choices;
    private final Expressions expressions;
    private final int work;
    private final Element number;
    private final List<Operand> operands = new ArrayList<>();
    private final List<Operand> readable = new ArrayList<>();
    private final List<Axis> extents = new ArrayList<>();
    /** The counters of the enclosing loops. */
    private final List<Axis> scope = new ArrayList<>();
    /** How many of the sizes bound a loop. */
    private int dimensions = 1;

    private boolean dependent;
    /** A variable that the code before the nest has loaded, if any. */
    private String loaded = "";

    NestKernels(Choices choices, int work) {
        this.choices = choices;
        this.work = work;
        number = choices.among(NUMBERS);
        expressions = new Expressions(choices, this::leaf, _ -> "");
        extents.addAll(
                List.of(new Axis("i", "n", Sizes::n), new Axis("j", "m", Sizes::m), new Axis("k", "p", Sizes::p)));
    }

    Program program() {
        readable.add(array("a"));
        readable.add(choices.rarely(10) ? add(readable.getFirst().alias("b")) : array("b"));
        List<String> tasks = new ArrayList<>();
        for (int stage = 0; stage < 3; stage++) {
            int position = stage;
            String nest =
                    choices.part("stage", () -> position == 0 || choices.rarely(3) ? stage("out" + position) : "");
            if (tasks.isEmpty() || (choices.rarely(2) && !nest.isEmpty())) {
                tasks.add(nest);
            } else {
                tasks.add(tasks.removeLast() + nest);
            }
        }
        // Each run of a reduction starts from what the host wrote, which repeated calls on the JVM do not.
        boolean repeats = operands.stream().noneMatch(array -> array.reduces);
        if (choices.rarely(12) && repeats) {
            tasks.add("for (int step = 0; step < 2; step++) {\n" + tasks.removeLast() + "}\n");
        }
        if (choices.rarely(20)) {
            choices.among(operands).owner().shorten();
        }
        List<Sizes> runs = new ArrayList<>(List.of(choices.part("sizes", this::sizes)));
        if (choices.rarely(3)) {
            runs.add(choices.part("sizes", this::sizes));
        }
        return new Program(
                choices.tree(),
                operands,
                tasks,
                "",
                runs,
                new Program.Loops(
                        dependent,
                        repeats && choices.rarely(3) ? choices.among(List.of(Transfers.values())) : Transfers.ONCE));
    }

    private Sizes sizes() {
        int[] sizes = {1, 1, 1};
        int first = choices.below(dimensions);
        int room = work;
        for (int k = 0; k < dimensions; k++) {
            int most = room / (k + 1 < dimensions ? 3 : 1);
            int size = choices.among(EXTENTS.stream()
                    .filter(extent -> extent <= Math.max(1, most))
                    .toList());
            sizes[(first + k) % dimensions] = size;
            room /= size;
        }
        return new Sizes(sizes[0], sizes[1], sizes[2]);
    }

    private Operand array(String name) {
        Element element = choices.rarely(5) ? choices.among(List.of(Element.values())) : number;
        return add(new Operand(
                name, element, choices.rarely(4), false, choices.rarely(12) ? Contents.WILD : Contents.TAME));
    }

    private Operand add(Operand array) {
        operands.add(array);
        return array;
    }

    /** The array called {@code name}, which is added on first use. */
    private Operand indices(String name, Contents contents) {
        return operands.stream()
                .filter(array -> array.name.equals(name))
                .findFirst()
                .orElseGet(() -> add(new Operand(name, Element.INT, false, false, contents)));
    }

    private String stage(String name) {
        scope.clear();
        loaded = "";
        String before = choices.rarely(5) ? "%s %sFirst = %s;\n".formatted(number.keyword(), name, read()) : "";
        loaded = before.isEmpty() ? "" : name + "First";
        int kind = choices.below(16);
        if (kind == 9) {
            return before + reduction(name);
        }
        Operand out = kind == 15 ? add(new Operand(name, Element.INT, false, false, Contents.SMALL)) : array(name);
        String nest = switch (kind) {
            case 0, 1 -> map(out);
            case 2, 3, 4 -> contraction(out);
            case 5 -> accumulation(out);
            case 6 -> rowPasses(out);
            case 7 -> filter(out);
            case 8 -> sparse(out);
            case 10, 11 -> recurrence(out);
            case 12 -> elementwise(out);
            case 13 -> ownArray(out);
            case 14 -> falsePromise(out);
            default -> histogram(out);
        };
        readable.add(out);
        nest += "}\n".repeat(scope.size());
        scope.clear();
        if (!loaded.isEmpty() && choices.rarely(4)) {
            nest = "if (" + loaded + " > 0) {\n" + nest + "}\n";
        }
        return before + nest + (choices.rarely(8) ? out.set("0", out.get("0") + " + " + read()) : "");
    }

    /** Opens a loop over the next size. */
    private String open(boolean parallel) {
        Axis axis = extents.get(scope.size());
        dimensions = Math.max(dimensions, scope.size() + 1);
        String outer = scope.isEmpty() ? "E" : scope.getLast().index();
        String header = choices.part(
                "loop",
                () -> !choices.rarely(4)
                        ? "I = 0; I < E; I++"
                        : choices.among(
                                "I = 1; I < E - 1; I++",
                                "I = 0; I <= E - 1; I++",
                                "I = E - 1; I >= 0; I--",
                                "I = 1; I < E; I += 2",
                                "I = 0; I < Math.min(O + 1, E); I++",
                                "I = O / 2; I < E; I++",
                                "I = O; I < E; I++",
                                "I = Math.max(O - 2, 0); I <= Math.min(O + 2, E - 1); I++",
                                "I = 0; I < Math.min(E, 3); I++",
                                "I = 0; I < E - (L > 0 ? 1 : 0); I++".replace("L", loaded.isEmpty() ? "p" : loaded)));
        scope.add(axis);
        String filled = header.replace("O", outer).replace("I", axis.index()).replace("E", axis.extent());
        return "for (" + (parallel ? "@Parallel " : "") + "int " + filled + ") {\n";
    }

    private String openParallel(int count) {
        var text = new StringBuilder(open(true));
        for (int k = 1; k < count; k++) {
            text.append(open(!choices.rarely(6)));
        }
        return text.toString();
    }

    private String close() {
        scope.removeLast();
        return "}\n";
    }

    /** An element that only this point of the enclosing loops touches. */
    private String ownIndex(Operand out) {
        List<Axis> axes = new ArrayList<>(scope);
        Collections.rotate(axes, choices.rarely(4) ? 1 : 0);
        if (choices.rarely(10)) {
            axes.add(Axis.constant("1", 3));
        }
        return Axis.flatten(out, axes);
    }

    private String read() {
        if (!loaded.isEmpty() && choices.rarely(4)) {
            return loaded;
        }
        Operand array = choices.among(readable);
        List<Axis> axes = new ArrayList<>(scope);
        for (int drops = choices.among(List.of(0, 0, 1, 1, 2)); drops > 0 && !axes.isEmpty(); drops--) {
            axes.remove(choices.below(axes.size()));
        }
        return read(array, axes);
    }

    private String read(Operand array, List<Axis> along) {
        List<Axis> axes = new ArrayList<>(along);
        Collections.rotate(axes, choices.rarely(3) ? 1 : 0);
        axes.replaceAll(axis -> choices.rarely(5) ? displaced(axis) : axis);
        return "((" + number.keyword() + ") " + array.get(Axis.flatten(array, axes)) + ")";
    }

    private Axis displaced(Axis axis) {
        String index = axis.index();
        return switch (choices.below(7)) {
            case 0 -> axis.widened(index + " + " + choices.below(3), 1, 2);
            case 1 -> axis.widened("4 * (" + index + ") + " + choices.below(4), 4, 0);
            case 2, 3, 4, 5 -> elsewhere(axis);
            default -> {
                Operand picks = indices("picks", Contents.SMALL);
                yield Axis.constant(picks.get(Axis.flatten(picks, List.of(axis))), 8);
            }
        };
    }

    /** Another place within the same extent. */
    private Axis elsewhere(Axis axis) {
        String index = axis.index();
        return switch (choices.below(5)) {
            case 0 -> axis.clamped(choices.among("-1", "1", "-2"));
            case 1 -> axis.at("(" + axis.extent() + " - 1 - " + index + ")");
            case 2 -> axis.at("(" + index + " + 1) % " + axis.extent());
            case 3 -> axis.at("(" + index + ") / 2");
            default -> axis.at("0");
        };
    }

    private String leaf(String type) {
        if (type.equals("boolean")) {
            return "(" + read() + " > 0)";
        }
        return "((" + type + ") "
                + (choices.rarely(6) ? "(" + choices.among(scope).index() + ")" : read()) + ")";
    }

    private String value() {
        return choices.part("value", () -> switch (choices.below(8)) {
            case 0, 1 -> read();
            case 2, 3 -> read() + " * " + read();
            case 4 -> "(" + read() + " - " + read() + ") * 3 + " + read();
            case 5 -> "(" + choices.among(scope).index() + " > 1 && " + read() + " > 0 ? " + read() + " : 1)";
            default -> expressions.of(number.keyword(), 2);
        });
    }

    /** A term of a product: each factor lacks one of the outer counters. */
    private String term() {
        if (choices.rarely(3)) {
            return value();
        }
        List<Axis> left = new ArrayList<>(scope);
        List<Axis> right = new ArrayList<>(scope.subList(1, scope.size()));
        if (scope.size() > 2) {
            left.remove(1);
            Collections.reverse(right);
        }
        return choices.among("%s * %s", "%s * %s", "%s + %s", "Math.abs(%s - %s)")
                .formatted(read(choices.among(readable), left), read(choices.among(readable), right));
    }

    private String combine(String total, String term) {
        return choices.among(
                        "%s + (%s)", "%s + (%s)", "%s + (%s)", "Math.max(%s, %s)", "Math.min(%s, %s)", "%s / 2 - (%s)")
                .formatted(total, term);
    }

    private String update(Operand out, String value) {
        String index = ownIndex(out);
        String store = out.set(index, choices.rarely(4) ? out.get(index) + " * 2 + " + value : value);
        if (!choices.rarely(6)) {
            return store;
        }
        Axis axis = choices.among(scope);
        String test = choices.among(
                axis.index() + " > 0 && " + axis.index() + " < " + axis.extent() + " - 1", read() + " > 0");
        return "if (" + test + ") {\n" + store + (choices.rarely(2) ? "} else {\n" + out.set(index, read()) : "")
                + "}\n";
    }

    private String map(Operand out) {
        return openParallel(1 + choices.below(3)) + update(out, value());
    }

    private String contraction(Operand out) {
        var text = new StringBuilder(openParallel(choices.among(List.of(1, 2, 2))));
        boolean paired = choices.rarely(4);
        text.append("%s s = %s, t = 0;\n".formatted(number.keyword(), choices.rarely(4) ? read() : "0"))
                .append(open(false));
        text.append(choices.rarely(10) ? "if (" + read() + " > 1) " + choices.among("continue", "break") + ";\n" : "");
        text.append("s = ").append(combine("s", term())).append(";\n");
        text.append(paired ? "t = " + combine("t", term()) + ";\n" : "").append(close());
        return text + update(out, (paired ? "s - t" : "s") + (choices.rarely(3) ? " + " + value() : ""));
    }

    /** A product that sums in memory, in either order of the inner loops. */
    private String accumulation(Operand out) {
        String loops = open(true);
        boolean sumsOutside = choices.rarely(3);
        loops += open(!sumsOutside && !choices.rarely(3));
        String index = Axis.flatten(out, List.of(extents.getFirst(), extents.get(sumsOutside ? 2 : 1)));
        loops += !sumsOutside && choices.rarely(2) ? out.set(index, "0") : "";
        return loops + open(false) + out.set(index, combine(out.get(index), term()));
    }

    /** Several passes over a row, as in a softmax or a normalisation. */
    private String rowPasses(Operand out) {
        var text = new StringBuilder(open(true) + number.keyword() + " s = 0, t = 1;\n");
        Operand in = choices.among(readable);
        for (int passes = 2 + choices.below(2); passes > 0; passes--) {
            text.append(open(false));
            String index = Axis.flatten(out, scope);
            String source = choices.rarely(4) ? out.get(index) : in.get(Axis.flatten(in, scope));
            text.append("var x = (%s) %s - s;\n".formatted(number.keyword(), source));
            text.append(
                    passes == 1 || choices.rarely(3)
                            ? out.set(index, choices.among("x", "x * t", "x + " + read()))
                            : "");
            text.append(
                    passes > 1 || choices.rarely(4) ? "t = " + combine("t", choices.among("x", "x * x")) + ";\n" : "");
            text.append(close()).append("s = t / 4;\n");
        }
        return text.toString();
    }

    /** A small window, with its border clamped, padded or skipped. */
    private String filter(Operand out) {
        var text = new StringBuilder(openParallel(1 + choices.below(2)) + number.keyword() + " s = 0;\n");
        int radius = 1 + choices.below(2);
        int border = choices.below(3);
        List<Axis> taps = new ArrayList<>();
        List<Axis> window = new ArrayList<>();
        for (Axis axis : scope) {
            String tap = "d" + axis.index();
            String moved = axis.index() + " + " + tap;
            text.append("for (int %s = -%d; %s <= %d; %s++) {\n".formatted(tap, radius, tap, radius, tap));
            text.append(
                    border == 2 ? "if (%s < 0 || %s >= %s) continue;\n".formatted(moved, moved, axis.extent()) : "");
            taps.add(Axis.constant(tap + " + " + radius, 2 * radius + 1));
            window.add(List.of(axis.clamped(tap), axis.widened(moved + " + " + radius, 1, 2 * radius), axis.at(moved))
                    .get(border));
        }
        Operand weights = choices.among(readable);
        Operand in = choices.among(readable);
        text.append("s += %s * %s;\n"
                .formatted(weights.get(Axis.flatten(weights, taps)), in.get(Axis.flatten(in, window))));
        return text + "}\n".repeat(scope.size()) + update(out, "s");
    }

    /** Sequential loops that read what they write, perhaps through another parameter. Some can still run in parallel. */
    private String recurrence(Operand out) {
        int parallel = choices.below(2);
        var text = new StringBuilder();
        for (int depth = parallel + 1 + choices.below(2); scope.size() < depth; ) {
            text.append(open(scope.size() < parallel));
        }
        List<Axis> here = new ArrayList<>(scope);
        List<Axis> there = new ArrayList<>(scope);
        int shape = choices.below(3);
        for (int k = parallel; k < scope.size(); k++) {
            Axis axis = scope.get(k);
            if (shape == 0) {
                here.set(k, axis.widened(axis.index() + " + 1", 1, 2));
                there.set(k, axis.widened(axis.index() + " + " + choices.below(3), 1, 2));
            } else if (choices.rarely(2)) {
                (shape == 1 ? there : here).set(k, elsewhere(axis));
            }
        }
        Operand source = choices.rarely(4) && operands.size() < 6 ? add(out.alias(out.name + "Again")) : out;
        return text + out.set(Axis.flatten(out, here), source.get(Axis.flatten(source, there)) + " / 2 + " + value());
    }

    /** The form that fuses with its neighbours. */
    private String elementwise(Operand out) {
        scope.add(extents.getFirst());
        String last = readable.getLast().get(Axis.flatten(readable.getLast(), scope));
        String first = readable.getFirst().get(Axis.flatten(readable.getFirst(), scope));
        return "for (@Parallel int i = 0; i < n; i++) {\n"
                + out.set(Axis.flatten(out, scope), last + " * 3 - " + first);
    }

    /** Each point keeps sums in a small array. */
    private String ownArray(Operand out) {
        String text =
                openParallel(1 + choices.below(2)) + "var sums = new " + number.keyword() + "[4];\n" + open(false);
        String counter = scope.getLast().index();
        text += choices.among("sums[" + counter + " & 3] += %s;\n", "for (int e = 0; e < 4; e++) sums[e] += e + %s;\n")
                .formatted(term());
        return text + close() + update(out, "sums[0] - sums[" + choices.among("3", "i & 3") + "]");
    }

    /** A parallel loop whose dependence is plain to see, so that it must run in order. */
    private String falsePromise(Operand out) {
        dependent = true;
        out.needs(sizes -> sizes.n() + 2);
        scope.add(extents.getFirst());
        String carried = out.name + "Total";
        String loop = "%s %s = 0;\nfor (@Parallel int i = 0; i < n; i++) {\n".formatted(number.keyword(), carried);
        return loop
                + switch (choices.below(5)) {
                    case 0 -> out.set("0", out.get("0") + " / 2 + " + value());
                    case 1 -> out.set("i + 1", out.get(choices.among("i", "i + 2")) + " / 2 + " + value());
                    case 2 -> out.set("i", out.get("n - 1 - i") + " + " + value());
                    case 3 -> carried + " += " + value() + ";\n" + out.set("i", carried);
                    default -> "if (" + read() + " > 1) break;\n" + out.set("i", value());
                };
    }

    private String histogram(Operand out) {
        int bins = choices.among(List.of(4, 64, 1024));
        out.needs(_ -> bins);
        String text = openParallel(1 + choices.below(2));
        return text
                + "dev.updraft.Atomics.getAndAdd(%s, (int) (%s) & %d, %s);\n"
                        .formatted(out.name, value(), bins - 1, choices.among("1", "i & 3"));
    }

    /** A product with a matrix in compressed rows. */
    private String sparse(Operand out) {
        Operand rows = indices("rows", Contents.OFFSETS).needs(sizes -> sizes.n() + 1);
        String text = open(true) + number.keyword() + " s = 0;\n";
        text += "for (int e = " + rows.get("i") + "; e < " + rows.get("i + 1") + "; e++) {\n";
        scope.add(extents.getFirst().widened("e", 4, 0));
        Operand picks = indices("picks", Contents.SMALL);
        Axis column = Axis.constant(picks.get(Axis.flatten(picks, List.of(scope.getLast()))), 8);
        text += "s += " + read(choices.among(readable), List.of(scope.getLast())) + " * "
                + read(choices.among(readable), List.of(column)) + ";\n";
        return text + close() + update(out, "s");
    }

    /** Sums of reals are of small whole numbers, so that their order does not matter. */
    private String reduction(String name) {
        List<Operand> results = new ArrayList<>();
        var text = new StringBuilder();
        for (int k = choices.rarely(4) ? 2 : 1; k > 0 && operands.size() < 8; k--) {
            Operand result = add(new Operand(name + "r" + k, choices.among(NUMBERS), false, true, Contents.SMALL));
            text.append(choices.rarely(2) ? result.set("0", "1") : "");
            results.add(result);
        }
        text.append(openParallel(choices.rarely(4) ? 2 : 1));
        for (Operand result : results) {
            String sum = result.element.isReal() ? "%s + ((int) (%s) & 1)" : "%s + (T) (%s)";
            String form = choices.among(sum, sum, "Math.max(%s, (T) (%s))", "Math.min(%s, (T) (%s))");
            text.append(choices.rarely(5) ? "if (" + read() + " > 0) " : "");
            text.append(
                    result.set("0", form.replace("T", result.element.keyword()).formatted(result.get("0"), value())));
        }
        readable.addAll(results);
        return text + "}\n".repeat(scope.size());
    }
}
