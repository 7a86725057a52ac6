/** The JVM device: an engine that needs no driver, and the fallback for tasks that no device can run. */
package dev.updraft.jvm;
