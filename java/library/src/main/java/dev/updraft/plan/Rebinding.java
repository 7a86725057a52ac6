package dev.updraft.plan;

import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.UNDER_DEMAND;

import dev.updraft.Bindings;
import dev.updraft.engine.Graph;
import dev.updraft.engine.Graph.Consumed;
import dev.updraft.engine.Graph.Transfer;
import dev.updraft.engine.HostArrays;
import dev.updraft.engine.Routine;
import dev.updraft.engine.Task;
import dev.updraft.jvm.ObjectGraph;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/** A plan's graphs with {@link Bindings} applied. */
final class Rebinding {
    private final Bindings bindings;
    private final IdentityHashMap<Object, Object> replacements = new IdentityHashMap<>();
    private final ObjectGraph copier = ObjectGraph.replacing(replacements);
    private final Graph[] graphs;

    /** The arrays that are on the device only for this execution. */
    private final Set<Object> replacedArrays;

    Rebinding(Members members, Bindings bindings) {
        this.bindings = bindings;
        for (Bindings.Replacement replacement : bindings.replacements()) {
            replacements.put(replacement.original(), replacement.replacement());
        }
        replacedArrays = HostArrays.identitySet(
                ObjectGraph.arraysIn(replacements.values().toArray()));
        for (Bindings.Argument argument : bindings.arguments()) {
            members.withTask(argument.task());
        }
        graphs = new Graph[members.all.size()];
        for (int i = 0; i < graphs.length; i++) {
            graphs[i] = rebind(members.all.get(i));
        }
        for (Object original : replacements.keySet()) {
            if (!copier.met(original)) {
                throw new TornadoRuntimeException(
                        "No task of the plan uses the " + original.getClass().getTypeName()
                                + " that is to be replaced. Name the plan's own object first, and its replacement second.");
            }
        }
    }

    Graph[] graphs() {
        return graphs;
    }

    /** Hands what tasks stored into fields on to the plan's own objects, which had to be copied to hold replacements. */
    void finish() {
        copier.writeBack();
    }

    private Graph rebind(Member member) {
        Graph graph = member.graph;
        List<Task> tasks = new ArrayList<>();
        for (int t = 0; t < graph.tasks().size(); t++) {
            tasks.add(rebind(graph.tasks().get(t), member.taskNames.get(t)));
        }
        List<Consumed> consumed = new ArrayList<>();
        for (Consumed old : graph.consumed()) {
            consumed.add(new Consumed(copier.substitute(old.object()), old.producer()));
        }
        // A replacement goes up at every execution, even where its original was named nowhere, unless it is adopted or
        // is one of the graph's own arrays that live on the device.
        Set<Object> own = HostArrays.identitySet(ObjectGraph.arraysIn(graph.roots()));
        own.addAll(Arrays.asList(graph.roots()));
        Set<Object> results = HostArrays.identitySet();
        for (Transfer download : graph.downloads()) {
            results.addAll(ObjectGraph.arraysIn(copier.substitute(download.object())));
            results.addAll(replacementsOfHolders(download.object()));
            if (download.mode() != UNDER_DEMAND) {
                results.addAll(ObjectGraph.arraysIn(download.object()));
                disown(own, download.object());
            }
        }
        results.retainAll(replacedArrays);
        for (Transfer upload : graph.uploads()) {
            if (upload.mode() == EVERY_EXECUTION) {
                disown(own, upload.object());
            }
        }
        Set<Object> fresh = HostArrays.identitySet(arraysOf(tasks));
        fresh.retainAll(replacedArrays);
        own.forEach(fresh::remove);
        for (Consumed adopted : consumed) {
            ObjectGraph.arraysIn(adopted.object()).forEach(fresh::remove);
        }
        return new Graph(
                graph.name(),
                List.copyOf(tasks),
                rebind(graph.uploads(), fresh, own),
                rebind(graph.downloads(), results, HostArrays.identitySet()),
                List.copyOf(consumed),
                graph.inferTransfers());
    }

    /** Returns the arrays in the replacements of the objects whose arrays a transfer names. */
    private List<Object> replacementsOfHolders(Object named) {
        List<Object> arrays = new ArrayList<>();
        replacements.forEach((original, replacement) -> {
            if (!HostArrays.isArray(original)
                    && !Collections.disjoint(
                            HostArrays.identitySet(ObjectGraph.arraysIn(original)), ObjectGraph.arraysIn(named))) {
                arrays.addAll(ObjectGraph.arraysIn(replacement));
            }
        });
        return arrays;
    }

    /** The host has the latest contents of what travels at every execution, and may have changed them. */
    private static void disown(Set<Object> own, Object object) {
        own.remove(object);
        ObjectGraph.arraysIn(object).forEach(own::remove);
    }

    private Task rebind(Task task, String name) {
        Object[] arguments = task.arguments().clone();
        for (int i = 0; i < arguments.length; i++) {
            if (arguments[i] != null) {
                arguments[i] = copier.substitute(arguments[i]);
            }
        }
        for (Bindings.Argument argument : bindings.arguments()) {
            if (argument.task().equals(name)) {
                Require.index(argument.index(), arguments.length, "argument");
                Object old = arguments[argument.index()];
                if (!Task.isScalar(old) || old.getClass() != argument.value().getClass()) {
                    throw new TornadoRuntimeException("Argument " + argument.index() + " of " + name + " is "
                            + (old == null ? "null" : "a " + old.getClass().getTypeName()) + ", so the "
                            + argument.value().getClass().getTypeName() + " given cannot replace it."
                            + " Give a scalar of the same type, and replace arrays with Bindings.of().");
                }
                arguments[argument.index()] = argument.value();
            }
        }
        Object code = task.code() instanceof Task.Prebuilt ? task.code() : copier.substitute(task.code());
        Routine routine = task.routine();
        return new Task(task.name(), code, arguments, routine == null ? null : rebind(routine));
    }

    /** A library would run past the end of an array that is shorter than the one which was checked. Java does not. */
    private @Nullable Routine rebind(Routine routine) {
        List<Object> arrays = new ArrayList<>();
        for (Object original : routine.arrays()) {
            Object array = copier.substitute(original);
            if (array.getClass() != original.getClass()
                    || ((TornadoNativeArray) array).getSize() < ((TornadoNativeArray) original).getSize()) {
                return null;
            }
            arrays.add(array);
        }
        return new Routine(routine.name(), arrays, routine.numbers());
    }

    /**
     * Substitutes in a list of transfers. Each array of {@code always} is copied at every execution, and so is each
     * replacement that is not {@code resident}.
     */
    private List<Transfer> rebind(List<Transfer> transfers, Set<Object> always, Set<Object> resident) {
        List<Transfer> rebound = new ArrayList<>();
        for (Object array : always) {
            rebound.add(new Transfer(array, EVERY_EXECUTION));
        }
        for (Transfer transfer : transfers) {
            Object object = copier.substitute(transfer.object());
            if (always.add(object)) {
                boolean replaced = replacements.containsKey(transfer.object()) && !resident.contains(object);
                rebound.add(new Transfer(object, replaced ? EVERY_EXECUTION : transfer.mode()));
            }
        }
        return List.copyOf(rebound);
    }

    /**
     * Tells whether this execution neither needs nor leaves anything on the device, and shares no result with another
     * caller, so that it may run in any session, beside others.
     */
    boolean isSelfContained() {
        for (Graph graph : graphs) {
            Set<Object> kept = HostArrays.identitySet(arraysOf(graph.tasks()));
            for (Transfer upload : graph.uploads()) {
                if (upload.mode() == EVERY_EXECUTION) {
                    ObjectGraph.arraysIn(upload.object()).forEach(kept::remove);
                }
            }
            if (!kept.isEmpty() || !graph.consumed().isEmpty()) {
                return false;
            }
            for (Transfer download : graph.downloads()) {
                if (!replacedArrays.contains(download.object()) && !replacements.containsValue(download.object())) {
                    return false;
                }
            }
        }
        return true;
    }

    private static List<Object> arraysOf(List<Task> tasks) {
        List<Object> roots = new ArrayList<>();
        for (Task task : tasks) {
            roots.add(task.code());
            Collections.addAll(roots, task.arguments());
        }
        return ObjectGraph.arraysIn(roots.toArray());
    }
}
