//! Kills, power cuts and failing disks.
