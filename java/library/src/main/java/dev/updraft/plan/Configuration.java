package dev.updraft.plan;

import dev.updraft.engine.Device;
import dev.updraft.engine.Options;
import dev.updraft.jvm.JvmEngine;
import dev.updraft.observe.Subject;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/**
 * The settings of a plan's graphs at one moment. A new one is made whenever a setting changes.
 *
 * @param options what the engine is told of each graph
 * @param subjects what an observer is told of each graph
 * @param firstDevice a device that tells which engine runs the plan
 * @param watched whether the observer wanted events from every graph
 * @param observed whether any graph records events
 */
record Configuration(
        List<Options> options, List<Subject> subjects, Device firstDevice, boolean watched, boolean observed) {

    static Configuration of(List<Member> members, boolean watched) {
        List<Options> options = new ArrayList<>();
        List<Subject> subjects = new ArrayList<>();
        Device first = null;
        boolean observed = false;
        for (Member member : members) {
            List<Device> devices = new ArrayList<>();
            for (int task = 0; task < member.taskNames.size(); task++) {
                Device device = member.device(task);
                first = first == null ? device : first;
                if ((device.id() < 0) != (first.id() < 0)) {
                    throw new TornadoRuntimeException("The JVM device runs whole plans, but "
                            + member.taskNames.get(task) + " and another task disagree."
                            + " Call withAllGraphs().withDevice(device).");
                }
                devices.add(device);
            }
            options.add(member.options(watched));
            observed |= options.getLast().observed();
            boolean threadInfo = member.settings.contains(Setting.THREAD_INFO);
            subjects.add(new Subject(member.graph.name(), member.taskNames, devices, threadInfo));
        }
        return new Configuration(
                options, subjects, first == null ? members.getFirst().device(0) : first, watched, observed);
    }

    /** Returns the subjects, on the JVM device if the plan fell back to it. */
    List<Subject> subjects(boolean fellBack) {
        if (!fellBack) {
            return subjects;
        }
        List<Subject> moved = new ArrayList<>();
        for (Subject graph : subjects) {
            List<Device> devices = Collections.nCopies(graph.tasks().size(), JvmEngine.device());
            moved.add(new Subject(graph.name(), graph.tasks(), devices, graph.threadInfo()));
        }
        return moved;
    }
}
