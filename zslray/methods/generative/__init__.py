"""What any feature generator needs: networks, a critic, synthesis and the final classifier."""
