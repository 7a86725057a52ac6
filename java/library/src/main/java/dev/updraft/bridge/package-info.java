/** The engine that runs plans through the native library, and the loading of that library. */
package dev.updraft.bridge;
