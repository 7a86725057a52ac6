/**
 * The boundary between the public API and whatever executes plans. The API freezes task graphs into {@link
 * dev.updraft.engine.Graph}s and drives a {@link dev.updraft.engine.Session}; it never touches a device itself.
 */
package dev.updraft.engine;
