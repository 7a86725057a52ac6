/** The backends and devices that the public API shows, over those of the engines. */
package dev.updraft.devices;
