package dev.updraft.plan;

import dev.updraft.engine.Device;
import dev.updraft.engine.Options;
import dev.updraft.jvm.JvmEngine;
import dev.updraft.observe.Subject;
import java.util.ArrayList;
import java.util.List;

/**
 * The settings of a plan's graphs at one moment. A new one is made whenever a setting changes.
 *
 * @param options what the engine is told of each graph
 * @param subjects what an observer is told of each graph
 * @param firstDevice the first task's device
 * @param usesJvm whether any task is placed on the JVM device
 * @param watched whether the observer wanted events from every graph
 * @param observed whether any graph records events
 */
record Configuration(
        List<Options> options,
        List<Subject> subjects,
        Device firstDevice,
        boolean usesJvm,
        boolean watched,
        boolean observed) {

    static Configuration of(List<Member> members, boolean watched) {
        List<Options> options = new ArrayList<>();
        List<Subject> subjects = new ArrayList<>();
        Device first = null;
        boolean observed = false;
        boolean usesJvm = false;
        for (Member member : members) {
            List<Device> devices = new ArrayList<>();
            for (int task = 0; task < member.taskNames.size(); task++) {
                Device device = member.device(task);
                first = first == null ? device : first;
                usesJvm |= device.id() < 0;
                devices.add(device);
            }
            options.add(member.options(watched));
            observed |= options.getLast().observed();
            boolean threadInfo = member.settings.contains(Setting.THREAD_INFO);
            subjects.add(new Subject(member.graph.name(), member.taskNames, devices, threadInfo));
        }
        first = first == null ? members.getFirst().device(0) : first;
        return new Configuration(options, subjects, first, usesJvm || first.id() < 0, watched, observed);
    }

    /** Returns the subjects, with the tasks that a lane's devices refused on the JVM device. */
    List<Subject> subjects(Lane lane) {
        List<Subject> moved = new ArrayList<>();
        for (Subject graph : subjects) {
            List<Device> devices = new ArrayList<>(graph.devices());
            for (int task = 0; task < devices.size(); task++) {
                if (lane.isRefused(moved.size(), task)) {
                    devices.set(task, JvmEngine.device());
                }
            }
            moved.add(new Subject(graph.name(), graph.tasks(), devices, graph.threadInfo()));
        }
        return moved;
    }
}
