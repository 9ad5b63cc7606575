#!/bin/sh
# nightly.sh SUITE FOLDER [BUDGET]
#
# Tunes on this machine, and publishes FOLDER/shipped.db and a report. Run again on the same day, it goes on
# where it stopped. For cron:
#
#   0 2 * * *  HONE=/opt/hone/build/hone /opt/hone/examples/nightly.sh /srv/model.suite /srv/tuning 1h
set -eu
hone=${HONE:-hone}
mkdir -p "$2"
export HONE_DB="$2/all.db"

"$hone" tune "$1" --budget "${3:-1h}" --job "nightly-$(date +%F)"
"$hone" db coverage "$1" --target cpu
"$hone" db publish -o "$2/shipped.db"
"$hone" report -o "$2/report.html"
"$hone" db prune --older-than 90d
