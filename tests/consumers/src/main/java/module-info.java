/** Exports and opens nothing: Updraft must not need it to. */
module app {
    requires tornado.api;
}
