package dev.updraft.fuzz;

import dev.updraft.fuzz.Choices.Tree;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;

/** Looks for a smaller program that fails in the same way. */
final class Shrinker {
    /** Candidates share a run of javac, but those after the first that fails are wasted. */
    private static final int BATCH = 8;

    /** Gives the first of some programs that still fails. */
    @FunctionalInterface
    interface Judge {
        Optional<Program> firstFailing(List<Program> candidates) throws IOException;
    }

    private Shrinker() {}

    static Program shrink(Program program, Generator generator, Judge judge, Duration limit) throws IOException {
        Instant deadline = Instant.now().plus(limit);
        Set<String> tried = new HashSet<>(Set.of(program.listing()));
        Program best = program;
        for (Program before = null; !best.equals(before); ) {
            before = best;
            List<Tree> trees = new ArrayList<>();
            smaller(best.choices(), trees::add);
            trees.sort(Comparator.comparingLong(Tree::weight));
            for (int next = 0;
                    next < trees.size() && best.equals(before) && Instant.now().isBefore(deadline); ) {
                List<Program> batch = new ArrayList<>();
                while (next < trees.size() && batch.size() < BATCH) {
                    Program candidate = generator.generate(new Choices(trees.get(next++)));
                    if (candidate.choices().weight() < best.choices().weight() && tried.add(candidate.listing())) {
                        batch.add(candidate);
                    }
                }
                best = judge.firstFailing(batch).orElse(best);
            }
        }
        return best;
    }

    /** Gives each tree that is one step simpler. */
    private static void smaller(Tree tree, Consumer<Tree> out) {
        if (tree.weight() == 0) {
            return;
        }
        out.accept(Tree.empty(tree.kind()));
        nearestOfKind(tree, tree.kind(), out);
        for (int i = 0; i < tree.numbers().size(); i++) {
            int number = tree.numbers().get(i);
            for (int less : new int[] {0, number / 2, number - 1}) {
                if (number > 0) {
                    out.accept(new Tree(tree.kind(), replace(tree.numbers(), i, less), tree.parts()));
                }
            }
        }
        for (int i = 0; i < tree.parts().size(); i++) {
            int position = i;
            smaller(
                    tree.parts().get(i),
                    part -> out.accept(new Tree(tree.kind(), tree.numbers(), replace(tree.parts(), position, part))));
        }
    }

    private static void nearestOfKind(Tree tree, String kind, Consumer<Tree> out) {
        for (Tree part : tree.parts()) {
            if (part.kind().equals(kind)) {
                out.accept(part);
            } else {
                nearestOfKind(part, kind, out);
            }
        }
    }

    private static <T> List<T> replace(List<T> list, int position, T item) {
        List<T> copy = new ArrayList<>(list);
        copy.set(position, item);
        return copy;
    }
}
