package dev.updraft.engine;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A frozen task graph. Objects are compared by identity, and each appears at most once in a list.
 *
 * <p>A transfer names an array, or an object that stands for every array reachable from it. An array that no upload
 * names is uploaded once, and one that no download names stays on the device. If several transfers reach one array,
 * the mode that copies most often holds.
 *
 * @param name the user's name for the graph
 * @param tasks the tasks, in the order in which they take effect
 * @param uploads what goes to the device; {@code UNDER_DEMAND} only allocates
 * @param downloads what comes back if a task writes it; the mode is {@code EVERY_EXECUTION} or {@code UNDER_DEMAND}
 * @param consumed what is adopted from another graph of the plan, with no upload
 * @param inferTransfers whether, instead of the lists, every execution uploads what the tasks need and downloads what
 *     they write
 */
public record Graph(
        String name,
        List<Task> tasks,
        List<Transfer> uploads,
        List<Transfer> downloads,
        List<Consumed> consumed,
        boolean inferTransfers) {

    /**
     * An object and when it is copied.
     *
     * @param object an array, or an object that holds arrays
     * @param mode one of {@code DataTransferMode}'s constants
     */
    public record Transfer(Object object, int mode) {}

    /**
     * An object whose device contents come from another graph: the one named, if it holds the object, and otherwise
     * whichever ran with it last. If none has, it is uploaded once.
     *
     * @param object an array, or an object that holds arrays
     * @param producer the index of a graph in the plan, or -1 if none was named
     */
    public record Consumed(Object object, int producer) {}

    /** Returns the objects that tasks are given or transfers name. */
    public @Nullable Object[] roots() {
        List<@Nullable Object> roots = new ArrayList<>();
        for (Task task : tasks) {
            roots.add(task.code());
            Collections.addAll(roots, task.arguments());
        }
        uploads.forEach(upload -> roots.add(upload.object()));
        downloads.forEach(download -> roots.add(download.object()));
        consumed.forEach(adopted -> roots.add(adopted.object()));
        return roots.toArray();
    }

    /** Returns the graph that means a plain call of one task. */
    public static Graph call(String name, Task task) {
        return new Graph(name, List.of(task), List.of(), List.of(), List.of(), true);
    }
}
