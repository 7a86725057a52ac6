package dev.updraft.plan;

import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.FIRST_EXECUTION;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.UNDER_DEMAND;

import dev.updraft.config.Flags;
import dev.updraft.devices.Machine;
import dev.updraft.engine.Device;
import dev.updraft.engine.Graph;
import dev.updraft.engine.Graph.Transfer;
import dev.updraft.engine.HostArrays;
import dev.updraft.engine.Task;
import dev.updraft.jvm.MethodTasks;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.AccessorParameters;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.WorkerGrid1D;
import uk.ac.manchester.tornado.api.WorkerGrid2D;
import uk.ac.manchester.tornado.api.WorkerGrid3D;
import uk.ac.manchester.tornado.api.common.Access;
import uk.ac.manchester.tornado.api.common.LibraryTaskDescriptor;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;
import uk.ac.manchester.tornado.api.exceptions.TornadoTaskRuntimeException;
import uk.ac.manchester.tornado.api.tile.TileContext;

/** Collects and checks the declarations of one task graph. */
public final class GraphBuilder {
    /** Far above any real graph, and low enough that a loop which adds tasks for ever is stopped early. */
    private static final int MAX_TASKS = 100_000;

    private final String name;
    private final Set<String> ids = new HashSet<>();
    private final List<Task> tasks = new ArrayList<>();
    private final List<Snapshot.Placement> placements = new ArrayList<>();
    private final List<String> libraryCalls = new ArrayList<>();
    private final Transfers uploads = new Transfers();
    private final Transfers downloads = new Transfers();
    private final List<Snapshot.Consumption> consumed = new ArrayList<>();
    private final Set<Object> consumedObjects = HostArrays.identitySet();
    private final AtomicBoolean hasGrid = new AtomicBoolean();
    private boolean inferTransfers;

    /** Transfers in one direction. An object that is named twice keeps the mode that copies more often. */
    private static final class Transfers {
        final List<Transfer> list = new ArrayList<>();
        private final IdentityHashMap<Object, Integer> positions = new IdentityHashMap<>();

        void add(Object object, int mode) {
            Integer position = positions.putIfAbsent(object, list.size());
            if (position == null) {
                list.add(new Transfer(object, mode));
            } else if (mode == EVERY_EXECUTION || list.get(position).mode() == UNDER_DEMAND) {
                list.set(position, new Transfer(object, mode));
            }
        }
    }

    /** Creates an empty graph, and sets the best device starting. */
    public GraphBuilder(String name) {
        this.name = Require.given(name, "The graph's name");
        Machine.get().startInBackground();
    }

    /** Returns the graph's name. */
    public String name() {
        return name;
    }

    /** Adds a task, and keeps the array of arguments. */
    public void task(String id, Object code, Object[] arguments) {
        add(new Task(id, Require.given(code, "The task's code"), arguments));
    }

    private void add(Task task) {
        String id = task.name();
        Snapshot.Placement placement = new Snapshot.Placement(deviceFromFlags(id), gridFromFlags(name + "." + id));
        claim(id);
        placements.add(placement);
        Object[] arguments = task.arguments();
        for (int i = 0; i < arguments.length; i++) {
            // The grid places a task's blocks, wherever a direct call has placed this one.
            if (arguments[i] instanceof TileContext) {
                arguments[i] = new TileContext();
            }
        }
        tasks.add(task);
    }

    /** Adds a task that calls a method. */
    public void methodTask(String id, Method method, Object[] arguments) {
        int count = Require.given(arguments, "The array of arguments").length;
        task(
                id,
                MethodTasks.codeOf(Require.given(method, "The task's method"), count),
                Arrays.copyOf(arguments, count, Object[].class));
    }

    /** Adds a task whose kernel is in a file. */
    public void prebuiltTask(String id, String entryPoint, String file, AccessorParameters parameters, int[] atomics) {
        int count = Require.given(parameters, "The kernel's parameters").numAccessors();
        Object[] arguments = new Object[count];
        Access[] access = new Access[count];
        for (int i = 0; i < count; i++) {
            arguments[i] = parameters.getAccessor(i).object();
            access[i] = parameters.getAccessor(i).access();
        }
        Task.Prebuilt kernel = new Task.Prebuilt(
                Require.given(entryPoint, "The entry point"),
                Require.given(file, "The kernel's file"),
                access,
                Require.given(atomics, "The array of atomics").clone());
        task(id, kernel, arguments);
    }

    /** Adds a call into a vendor's library. A plan refuses one that none of our factories made. */
    public void libraryTask(String id, LibraryTaskDescriptor call) {
        if (call instanceof LibraryCall known) {
            add(known.toTask(id));
            return;
        }
        claim(id);
        libraryCalls.add(Require.given(call, "The library call").getLibraryName() + "." + call.getFunctionName());
    }

    private void claim(String id) {
        if (ids.size() == MAX_TASKS) {
            throw new TornadoTaskRuntimeException("Graph " + name + " has " + MAX_TASKS
                    + " tasks, which is the limit. Execute a smaller graph repeatedly.");
        }
        if (!ids.add(Require.given(id, "The task's id"))) {
            throw new TornadoTaskRuntimeException(
                    "Graph " + name + " already has a task named '" + id + "'. Give each task its own id.");
        }
    }

    private @Nullable Device deviceFromFlags(String id) {
        for (String scope : new String[] {name + "." + id, name}) {
            // A graph called "tornado" or "updraft" must not take their flags for its own.
            if (!scope.equals("tornado") && !scope.equals("updraft")) {
                int[] indices = Flags.numbers(scope + ".device", ":", 2, 2, "backend:device, such as 0:1");
                if (indices != null) {
                    return Machine.get().device(indices[0], indices[1]);
                }
            }
        }
        return Machine.get().chosenDefault();
    }

    private static @Nullable WorkerGrid gridFromFlags(String task) {
        String form = "one to three sizes, such as 256,1,1";
        int[] global = Flags.numbers(task + ".global.workgroup.size", ",", 1, 3, form);
        if (global == null) {
            return null;
        }
        WorkerGrid grid = switch (global.length) {
            case 1 -> new WorkerGrid1D(global[0]);
            case 2 -> new WorkerGrid2D(global[0], global[1]);
            default -> new WorkerGrid3D(global[0], global[1], global[2]);
        };
        int[] local = Flags.numbers(task + ".local.workgroup.size", ",", 1, 3, form);
        if (local != null) {
            grid.setLocalWork(local[0], local.length > 1 ? local[1] : 1, local.length > 2 ? local[2] : 1);
        }
        return grid;
    }

    /** Declares transfers to the device. */
    public void upload(int mode, Object[] objects) {
        checkMode(mode);
        for (Object object : Require.objects(objects, "transferToDevice")) {
            if (!Task.isScalar(object)) {
                uploads.add(object, mode);
            }
        }
    }

    /** Declares transfers to the host. */
    public void download(int mode, Object[] objects) {
        checkMode(mode);
        for (Object object : Require.objects(objects, "transferToHost")) {
            if (Task.isScalar(object)) {
                throw new TornadoRuntimeException("transferToHost was given the scalar " + object
                        + ", which a task cannot change. Return results in an array, even of one element.");
            }
            downloads.add(object, mode == FIRST_EXECUTION ? EVERY_EXECUTION : mode);
        }
    }

    private static void checkMode(int mode) {
        if (mode != FIRST_EXECUTION && mode != EVERY_EXECUTION && mode != UNDER_DEMAND) {
            throw new TornadoRuntimeException(mode + " is not a transfer mode. The first argument must be"
                    + " DataTransferMode.FIRST_EXECUTION, EVERY_EXECUTION or UNDER_DEMAND.");
        }
    }

    /** Declares objects that come from another graph. */
    public void consume(@Nullable String producer, @Nullable Snapshot source, Object[] objects) {
        for (Object object : Require.objects(objects, "consumeFromDevice")) {
            if (!Task.isScalar(object) && consumedObjects.add(object)) {
                consumed.add(new Snapshot.Consumption(object, producer, source));
            }
        }
    }

    /** Has every execution copy what the tasks read and write, with no declarations. */
    public void inferTransfers() {
        inferTransfers = true;
    }

    /** Returns the objects that transfers name. */
    public Set<Object> transferred() {
        Set<Object> objects = HostArrays.identitySet();
        objects.addAll(uploads.positions.keySet());
        objects.addAll(downloads.positions.keySet());
        objects.addAll(consumedObjects);
        return objects;
    }

    /** Returns the objects that come back to the host, in the order in which they were named. */
    public List<Object> outputs() {
        return downloads.list.stream().map(Transfer::object).toList();
    }

    /** Tells whether a plan has given one of the tasks a grid. */
    public boolean hasGrid() {
        return hasGrid.get();
    }

    /** Freezes what has been declared. */
    public Snapshot snapshot() {
        Graph graph = new Graph(
                name,
                List.copyOf(tasks),
                List.copyOf(uploads.list),
                List.copyOf(downloads.list),
                List.of(),
                inferTransfers);
        return new Snapshot(
                graph,
                List.copyOf(consumed),
                List.copyOf(placements),
                List.copyOf(libraryCalls),
                hasGrid,
                new AtomicReference<>());
    }
}
