//! `plan`, and the repairs that `explain` advises: on files, and against the real controllers.

mod advice;
mod agreement;
mod drifted;
mod explain;
mod fixture;
mod live;
mod obstacles;
mod pasted;
mod pending;
mod steps;
