//! Puts approvald on a machine, checks that it is on, and takes it off.
