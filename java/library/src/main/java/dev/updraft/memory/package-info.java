/** The off-heap storage behind the data types. */
package dev.updraft.memory;
