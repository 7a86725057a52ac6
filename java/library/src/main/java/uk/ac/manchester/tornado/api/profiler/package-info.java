/** Timings of an execution, and the timeline. */
package uk.ac.manchester.tornado.api.profiler;
