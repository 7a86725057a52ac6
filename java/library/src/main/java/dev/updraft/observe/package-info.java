/** What is made of an engine's events: the profiler, thread info, JFR events and the timeline. */
package dev.updraft.observe;
