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

# A scheduler kills what is left of a job once its shell has gone. So the shell passes a signal on, and stays
# until the tuner has crowned what it found; each signal cuts a `wait` short.
tuner='' stopped=''
trap 'stopped=yes; kill -TERM "$tuner" 2>/dev/null || :' TERM INT HUP
"$hone" tune "$1" --budget "${3:-1h}" --job "nightly-$(date +%F)" &
tuner=$!
[ -z "$stopped" ] || kill -TERM "$tuner"
while status=0; wait "$tuner" || status=$?; kill -0 "$tuner" 2>/dev/null; do :; done
trap - TERM INT HUP
[ "$status" = 0 ] || exit "$status"

"$hone" db coverage "$1" --target cpu
"$hone" db publish -o "$2/shipped.db"
"$hone" report -o "$2/report.html"
"$hone" db prune --older-than 90d
