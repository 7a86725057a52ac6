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
        List<Tree> steps = steps(best);
        // After a success the search goes on from about the same place, since the bolder steps have just failed.
        int next = 0;
        for (int untried = steps.size(); untried > 0 && Instant.now().isBefore(deadline); ) {
            int first = next;
            List<Program> batch = new ArrayList<>();
            for (; untried > 0 && batch.size() < BATCH; untried--) {
                Program candidate = generator.generate(new Choices(steps.get(next++ % steps.size())));
                if (candidate.choices().weight() < best.choices().weight() && tried.add(candidate.listing())) {
                    batch.add(candidate);
                }
            }
            Optional<Program> smaller = judge.firstFailing(batch);
            if (smaller.isPresent()) {
                best = smaller.get();
                steps = steps(best);
                untried = steps.size();
                next = first;
            }
        }
        return best;
    }

    /** The trees that are one step simpler, simplest first. */
    private static List<Tree> steps(Program program) {
        List<Tree> trees = new ArrayList<>();
        smaller(program.choices(), trees::add);
        trees.sort(Comparator.comparingLong(Tree::weight));
        return trees;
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
