package dev.updraft.fuzz;

import java.util.List;

/**
 * Makes programs.
 *
 * @param work about the most points that a loop nest may have
 */
record Generator(List<Family> families, int work) {
    /** The kinds of program. */
    enum Family {
        CONTROL,
        NEST,
        STEPS,
        BATCH,
        ITEMS,
        CONFLICT,
        ROWS,
        GROUP,
        SWEEP,
        SERIAL,
        LANES
    }

    Program generate(Choices choices) {
        return switch (choices.among(families)) {
            case CONTROL -> new ControlKernels(choices).program();
            case NEST -> new NestKernels(choices, work).program();
            case STEPS -> new StepKernels(choices, work).program();
            case BATCH -> new BatchKernels(choices, work).program();
            case ITEMS -> new ItemKernels(choices, work).program();
            case CONFLICT -> new ConflictKernels(choices).program();
            case ROWS -> new RowKernels(choices).program();
            case GROUP -> new GroupKernels(choices).program();
            case SWEEP -> new SweepKernels(choices).program();
            case SERIAL -> new SerialKernels(choices).program();
            case LANES -> new LaneKernels(choices).program();
        };
    }
}
