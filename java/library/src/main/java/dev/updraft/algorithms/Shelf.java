package dev.updraft.algorithms;

import dev.updraft.algorithms.Matrix.Batch;
import dev.updraft.algorithms.Matrix.Visitor;
import java.util.function.Consumer;

/**
 * A team that holds several items of a batch in its local memory, so that even small matrices keep its threads busy.
 *
 * @param team the threads
 * @param first the item in slot 0
 * @param slots how many items it has room for
 * @param used how many it has, which is fewer in the last team
 */
record Shelf(Team team, int first, int slots, int used) {
    /** The elements that fit any device's local memory. */
    static final int CAPACITY = 5632;

    /** Runs teams that have {@code slots} items each, unless the caller is one thread. */
    static void launch(int count, int slots, int threads, Consumer<Shelf> body) {
        int each = Jit.isInThread() ? 1 : Math.max(slots, 1);
        Team.launch(Math.ceilDiv(count, each), threads, team -> {
            int first = team.index() * each;
            body.accept(new Shelf(team, first, each, Math.min(each, count - first)));
        });
    }

    /** An empty slot stands for the last item, so that loading needs no branch. */
    int item(int slot) {
        return first + Math.min(slot, used - 1);
    }

    /** Returns a matrix for each slot, in local memory. Threads that take a row each meet in no bank. */
    Batch hold(char type, int rows, int columns) {
        int length = slots * rows * (columns | 1);
        int room = Jit.isConstant(length) || !Jit.isCompiling() ? length : CAPACITY;
        Column memory = type == 'F' ? Column.of(team.floats(room)) : Column.of(team.doubles(room));
        return Batch.of(memory, rows, columns | 1).block(0, 0, rows, columns);
    }

    /** Fills the slots from the items. Elements past the edges of an item repeat the last. */
    void load(Batch items, Batch held, int rows, int columns) {
        visit(rows, columns, items.apply(first).isByRows(), (slot, i, j) -> {
            Matrix item = items.apply(item(slot));
            held.apply(slot).setBits(i, j, item.getBits(Math.min(i, item.rows() - 1), Math.min(j, item.columns() - 1)));
        });
        team.sync();
    }

    /** Deals {@code rows} by {@code columns} pieces of work in each used slot to the threads, and waits for all of them. */
    void share(int rows, int columns, Visitor visitor) {
        visit(rows, columns, true, (slot, i, j) -> {
            if (slots == 1 || slot < used) {
                visitor.visit(slot, i, j);
            }
        });
        team.sync();
    }

    private void visit(int rows, int columns, boolean isByRows, Visitor visitor) {
        int inner = Math.max(isByRows ? columns : rows, 1);
        int outer = Math.max(isByRows ? rows : columns, 1);
        team.deal(slots * rows * columns, e -> {
            int line = e / inner;
            visitor.visit(line / outer, isByRows ? line % outer : e % inner, isByRows ? e % inner : line % outer);
        });
    }
}
